package haproxy

import (
	"cmp"

	"lb/config"
)

// certStore is a crt-store section, whose certificates bind lines name as @STORE/ALIAS.
type certStore struct {
	name             string
	crtBase, keyBase string
}

func (s *section) certStore(l *line) {
	store := &certStore{}
	if l.more() {
		store.name = l.word("")
	}
	certStoreKeywords.applyAll(store, s.lines...)
}

var certStoreKeywords = newTable("crt-store keyword", []keyword[*certStore]{
	{names: "crt-base", apply: func(store *certStore, l *line) { store.crtBase = l.word("a directory") }},
	{names: "key-base", apply: func(store *certStore, l *line) { store.keyBase = l.word("a directory") }},
	{names: "load", apply: func(store *certStore, l *line) {
		options := map[string]string{}
		for l.more() {
			switch option := l.choice("crt", "key", "alias", "ocsp", "ocsp-update", "issuer", "sctl"); option {
			case "crt", "key", "alias":
				options[option] = l.word("a value")
			default:
				l.differs("%s %s: lb sends only the certificate's own file, and staples nothing", option, l.word("a value"))
			}
		}
		pair := config.KeyPair{Cert: l.path(cmp.Or(store.crtBase, l.loader.crtBase), options["crt"])}
		if key := options["key"]; key != "" {
			pair.Key = l.path(cmp.Or(store.keyBase, l.loader.keyBase), key)
		}
		l.loader.stored["@"+store.name+"/"+cmp.Or(options["alias"], options["crt"])] = pair
	}},
})
