package directive

import "testing"

func TestTableGroupsByClassAndNote(t *testing.T) {
	got := Table([]Row{{"lua", Refused, "a|b"}, {"bind", Honoured, ""}, {"tune", NoBearing, ""}, {"server", Honoured, ""}})
	want := "| Keywords | In lb |\n|---|---|\n" +
		"| `bind`, `server` | **honoured** |\n| `tune` | **no bearing** |\n| `lua` | **refused**: a\\|b |\n"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
