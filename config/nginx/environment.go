package nginx

import (
	"os"
	"strings"

	"lb/config"
)

var environmentName = config.LazyRegexp(`\$\{[A-Z][A-Z0-9_]*\}|\$[A-Z][A-Z0-9_]*\b`)

// substitute fills in a template as the nginx image's envsubst step does. It
// takes only upper-case names that nginx itself would refuse as unknown.
func (l *loader) substitute(st *statement) {
	for i, arg := range st.args {
		if !strings.Contains(arg, "$") {
			continue
		}
		st.args[i] = environmentName().ReplaceAllStringFunc(arg, func(reference string) string {
			name := strings.Trim(reference, "${}")
			value, set := os.LookupEnv(name)
			switch {
			case l.isVariable(strings.ToLower(name)) && (!set || !strings.Contains(reference, "{")):
				return reference
			case set:
				st.differs("$%s comes from the environment, as with envsubst", name)
				return value
			case l.SyntaxOnly:
				value = placeholder(st, arg, reference)
				st.differs("$%s is not set here, so %q stands for it", name, value)
				return value
			}
			st.failf("$%s is neither a variable of nginx's nor set in the environment", name)
			return placeholder(st, arg, reference)
		})
	}
}

var soundsNumeric = config.LazyRegexp(`(?i)timeout|size|weight|rate|burst|conn|level|fails|tries`)

// placeholder guesses a value of the right form for a variable that is not set.
func placeholder(st *statement, arg, reference string) string {
	before, _, _ := strings.Cut(arg, reference)
	switch {
	case strings.HasSuffix(before, ":") || strings.Contains(reference, "PORT") || st.name == "listen":
		return "80"
	case strings.Contains(reference, "SCHEME") || strings.Contains(reference, "PROTO"):
		return "http"
	case before == "" && st.name == "proxy_pass" && !strings.Contains(arg, ":"):
		return "http://unset.invalid"
	case st.name == "resolver" || st.name == "allow" || st.name == "deny" || st.name == "set_real_ip_from":
		return "127.0.0.1"
	case strings.HasSuffix(before, "=") || soundsNumeric().MatchString(st.name):
		return "1"
	}
	return "unset.invalid"
}
