package monitor

import "testing"

func FuzzAgentReportStaysInRange(f *testing.F) {
	f.Add("up 75%, maxconn:10 weight:2147483647% #why", uint16(65535))
	f.Fuzz(func(t *testing.T, line string, weight uint16) {
		r := parseReport(line, int(weight))
		if r.Weight != nil && (*r.Weight < 0 || *r.Weight > maxWeight) {
			t.Errorf("weight %d", *r.Weight)
		}
		if r.Limit != nil && *r.Limit < 0 {
			t.Errorf("limit %d", *r.Limit)
		}
	})
}
