package nginx

import (
	"reflect"
	"slices"

	"lb/config"
)

// hoist says once what every listener or every route has inherited, which keeps `lb convert` short.
func hoist(c *config.Config) {
	if allEqual(c.Listeners, func(l config.Listener) config.AccessLogs { return l.AccessLogs }) {
		c.AccessLogs = c.Listeners[0].AccessLogs
		for i := range c.Listeners {
			c.Listeners[i].AccessLogs = nil
		}
	}
	if len(c.Routes) > len(c.Listeners) && allEqual(c.Routes, func(r config.Route) *config.Compress { return r.Compress }) {
		for i := range c.Listeners {
			if c.Listeners[i].Mode == config.ModeHTTP {
				c.Listeners[i].Compress = c.Routes[0].Compress
			}
		}
		for i := range c.Routes {
			c.Routes[i].Compress = nil
		}
	}
}

func allEqual[T, V any](parts []T, value func(T) V) bool {
	return !slices.ContainsFunc(parts, func(part T) bool { return !reflect.DeepEqual(value(part), value(parts[0])) })
}
