package config

import "testing"

func TestSize(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0B", "512": "512B", "1024": "1KiB", "64k": "64KiB", " 10 MB ": "10MiB", "1.5GiB": "1536MiB", "1025b": "1025B",
		"": "", "-1": "", "MiB": "", "1x": "", "1e3": "", "9999999T": "",
	} {
		var size Size
		err := size.UnmarshalText([]byte(text))
		got, _ := size.MarshalText()
		if (err != nil) != (want == "") || err == nil && string(got) != want {
			t.Errorf("%q: got %s, %v; want %q", text, got, err, want)
		}
	}
}
