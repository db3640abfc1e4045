package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"lb/config"
)

const srvPrefix = "srv:"

// slots bounds the look-ups under way, and so their descriptors.
var slots = make(chan struct{}, 64)

// resolver looks one name up, again and again.
type resolver struct {
	server int                     // the nameserver that answered last
	known  map[string][]netip.Addr // the last good addresses of each host
}

func (r *resolver) resolve(ctx context.Context, q *Query) (members []Member, ttl time.Duration, err error) {
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
	servers := q.DNS.Nameservers
	if len(servers) == 0 {
		servers = []string{""}
	}
	for range servers {
		r.server %= len(servers)
		line := newTap(servers[r.server], q.DNS.Timeout)
		if members, err = r.members(ctx, line.resolver(), q); err == nil {
			return members, line.shortestTTL(), nil
		}
		r.server++
	}
	return nil, 0, plain(err)
}

func (r *resolver) members(ctx context.Context, dns *net.Resolver, q *Query) (members []Member, err error) {
	records, err := targets(ctx, dns, q.Address)
	if len(records) == 0 {
		return nil, err
	}
	name, isSRV := strings.CutPrefix(q.Address, srvPrefix)
	known := map[string][]netip.Addr{}
	for _, record := range records {
		addresses, seen := known[record.Target]
		if !seen {
			// One target that fails keeps its addresses, and does not hold up the others.
			if addresses, err = r.addresses(ctx, dns, record.Target, q.DNS.Family); err != nil && isSRV {
				addresses = r.known[record.Target]
			}
			known[record.Target] = addresses
		}
		for _, ip := range addresses {
			m := Member{Address: netip.AddrPortFrom(ip, record.Port).String(), ServerName: strings.TrimSuffix(record.Target, ".")}
			if isSRV {
				m.Weight, m.Backup = int(record.Weight), record.Priority > records[0].Priority
			}
			members = append(members, m)
		}
	}
	if len(members) == 0 {
		return nil, errors.Join(err, &net.DNSError{Name: name, Err: "no address"})
	}
	r.known = known
	return members, nil
}

// targets returns the hosts and ports behind an address, best priority first.
func targets(ctx context.Context, dns *net.Resolver, address string) ([]*net.SRV, error) {
	if name, ok := strings.CutPrefix(address, srvPrefix); ok {
		_, records, err := dns.LookupSRV(ctx, "", "", name)
		if records = slices.DeleteFunc(records, func(s *net.SRV) bool { return s.Target == "." }); len(records) == 0 && err == nil {
			err = &net.DNSError{Name: name, Err: "the service is not offered"}
		}
		// The resolver shuffles records of one priority, and the answer must not change with that.
		slices.SortFunc(records, func(a, b *net.SRV) int {
			return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Target, b.Target), cmp.Compare(a.Weight, b.Weight))
		})
		return records, err
	}
	host, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return nil, err
	}
	return []*net.SRV{{Target: host, Port: uint16(number)}}, nil
}

func (r *resolver) addresses(ctx context.Context, dns *net.Resolver, host string, family config.Family) ([]netip.Addr, error) {
	network := "ip"
	switch family {
	case config.OnlyIPv4:
		network = "ip4"
	case config.OnlyIPv6:
		network = "ip6"
	}
	found, err := dns.LookupNetIP(ctx, network, host)
	if err != nil {
		return nil, err
	}
	for i, ip := range found {
		found[i] = ip.Unmap()
	}
	if network == "ip" {
		found = append(found, r.unanswered(ctx, dns, host, found)...)
	}
	if wanted := ofFamily(found, family == config.PreferIPv4); len(wanted) > 0 && family != config.FamilyAny && network == "ip" {
		return wanted, nil
	}
	return found, nil
}

// unanswered returns the known addresses of a family that is missing only because
// its query failed. The resolver says nothing of that when the other family has an answer.
func (r *resolver) unanswered(ctx context.Context, dns *net.Resolver, host string, found []netip.Addr) []netip.Addr {
	for network, is4 := range map[string]bool{"ip4": true, "ip6": false} {
		if before := ofFamily(r.known[host], is4); len(before) > 0 && len(ofFamily(found, is4)) == 0 {
			var failure *net.DNSError
			if _, err := dns.LookupNetIP(ctx, network, host); err == nil || errors.As(err, &failure) && !failure.IsNotFound {
				return before
			}
		}
	}
	return nil
}

func ofFamily(addresses []netip.Addr, is4 bool) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(addresses), func(ip netip.Addr) bool { return ip.Is4() != is4 })
}

// plain drops the parts of an error that differ from one try to the next, or
// that name the system's nameserver when another was asked.
func plain(err error) error {
	var failure *net.DNSError
	if !errors.As(err, &failure) {
		return err
	}
	cause := failure.Err[strings.LastIndex(failure.Err, ":")+1:]
	if failure.IsTimeout {
		cause = "the nameserver does not answer"
	}
	return fmt.Errorf("looking up %s: %s", failure.Name, strings.TrimSpace(cause))
}
