package balancer

import (
	"lb/internal/http1"
)

// route chooses where the request goes.
func (x *exchange) route() stage {
	if x.front.pool == nil {
		return x.refuse(noRoute)
	}
	x.usePool(x.front.pool)
	return x.dispatch()
}

// editResponse may change a final response head, a backend's or lb's own, before it is written.
func (x *exchange) editResponse(*http1.Response) {}

// record runs last, on every exit.
func (x *exchange) record() {}
