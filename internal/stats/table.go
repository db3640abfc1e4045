package stats

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"
	"time"
)

// columns are those of HAProxy 2.6, which scripts cut by position.
var columns = strings.Split("pxname,svname,qcur,qmax,scur,smax,slim,stot,bin,bout,dreq,dresp,ereq,econ,eresp,wretr,wredis,"+
	"status,weight,act,bck,chkfail,chkdown,lastchg,downtime,qlimit,pid,iid,sid,throttle,lbtot,tracked,type,rate,rate_lim,rate_max,"+
	"check_status,check_code,check_duration,hrsp_1xx,hrsp_2xx,hrsp_3xx,hrsp_4xx,hrsp_5xx,hrsp_other,hanafail,req_rate,req_rate_max,"+
	"req_tot,cli_abrt,srv_abrt,comp_in,comp_out,comp_byp,comp_rsp,lastsess,last_chk,last_agt,qtime,ctime,rtime,ttime,"+
	"agent_status,agent_code,agent_duration,check_desc,agent_desc,check_rise,check_fall,check_health,agent_rise,agent_fall,agent_health,"+
	"addr,cookie,mode,algo,conn_rate,conn_rate_max,conn_tot,intercepted,dcon,dses,wrew,connect,reuse,cache_lookups,cache_hits,"+
	"srv_icur,src_ilim,qtime_max,ctime_max,rtime_max,ttime_max,eint,idle_conn_cur,safe_conn_cur,used_conn_cur,need_conn_est,uweight,"+
	"agg_server_status,agg_server_check_status,agg_check_status,-", ",")

// rowKind is the type column.
type rowKind int

const (
	frontendRow rowKind = iota
	backendRow
	serverRow
)

type rowKey struct {
	kind        rowKind
	proxy, name string
}

// row is one line of the table. A column that lb does not measure is in none of its maps, and stays empty.
type row struct {
	rowKey
	// totals only grow, until they are cleared.
	totals  map[string]uint64
	numbers map[string]int
	texts   map[string]string
}

// rates maps each rate's column to that of its total.
var rates = map[string]string{"rate": "stot", "req_rate": "req_tot", "conn_rate": "conn_tot"}

// table reads the rows, and works out what depends on earlier readings.
func (s *Server) table() []row {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows, now := s.rows(), time.Now()
	if now.Sub(s.latest.at) >= time.Second {
		s.earlier, s.latest = s.latest, reading{now, byKey(rows)}
	}
	since := s.earlier
	if since.at.IsZero() {
		since = s.latest
	}
	seconds := max(now.Sub(since.at).Seconds(), 1)
	for i, r := range rows {
		for rate, total := range rates {
			if count, ok := r.totals[total]; ok {
				r.numbers[rate] = int(float64(count-min(count, since.rows[r.rowKey].totals[total])) / seconds)
			}
		}
		cleared := s.cleared[r.rowKey]
		if peak, ok := cleared.numbers["smax"]; ok && peak == r.numbers["smax"] {
			r.numbers["smax"] = r.numbers["scur"]
		}
		rows[i].totals = maps.Clone(r.totals)
		for column, count := range r.totals {
			rows[i].totals[column] -= min(count, cleared.totals[column])
		}
	}
	return rows
}

// clear forgets the peaks and, with all, the totals. lb's own metrics are not touched.
func (s *Server) clear(all bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows := s.rows()
	if !all {
		for i := range rows {
			rows[i].totals = s.cleared[rows[i].rowKey].totals
		}
	}
	s.cleared = byKey(rows)
}

func byKey(rows []row) map[rowKey]row {
	keyed := make(map[rowKey]row, len(rows))
	for _, r := range rows {
		keyed[r.rowKey] = r
	}
	return keyed
}

func (r *row) cell(column string) string {
	if count, ok := r.totals[column]; ok {
		return strconv.FormatUint(count, 10)
	}
	if number, ok := r.numbers[column]; ok {
		return strconv.Itoa(number)
	}
	switch column {
	case "pxname":
		return r.proxy
	case "svname":
		return r.name
	case "type":
		return strconv.Itoa(int(r.kind))
	case "pid":
		return "1"
	case "-":
		return "-"
	}
	return r.texts[column]
}

// writeCSV writes the rows. Addresses and cookies are only for a reader who may see details.
func writeCSV(to io.Writer, rows []row, details bool) {
	fmt.Fprintf(to, "# %s,\n", strings.Join(columns, ","))
	writer, cells := csv.NewWriter(to), make([]string, len(columns)+1)
	for _, r := range rows {
		for i, column := range columns {
			if cells[i] = r.cell(column); !details && (column == "addr" || column == "cookie" || column == "algo") {
				cells[i] = ""
			}
		}
		_ = writer.Write(cells) // a reader that has left needs no report
	}
	writer.Flush()
}

// number gives a column as a number, for the commands that filter by one.
func (r *row) number(column string) int {
	number, _ := strconv.Atoi(cmp.Or(r.cell(column), "0"))
	return number
}
