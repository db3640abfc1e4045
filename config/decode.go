package config

import "reflect"

// Decode fills a model other than Config from TOML, over the values that it
// already has, and checks it by the same tags. The caller may add problems at
// the positions that the result gives, and then asks Err.
func (d *Draft) Decode(text string, model any) (at func(path ...any) Position) {
	if d.decodeTOML(text, model) {
		report{config: d.Config, draft: d}.walk(reflect.ValueOf(model).Elem(), field{})
	}
	return (&Loaded{places: d.places}).Position
}
