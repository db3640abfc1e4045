package config

import (
	"encoding"
	"errors"
	"math"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// setText is the one reader of scalar values.
func setText(v reflect.Value, text string) error {
	switch target := v.Addr().Interface().(type) {
	case *time.Duration:
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		*target = d
		return expected(err, `a duration with a unit, such as "500ms", "10s" or "5m"`)
	case *netip.Prefix:
		prefix, err := ParsePrefix(text)
		*target = prefix
		return expected(err, `an IP address or a range such as "10.0.0.0/8"`)
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case shorthand:
		target.fromString(text)
		return nil
	}
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(newDefault(v.Type().Elem()).Addr())
		return setText(v.Elem(), text)
	case v.Kind() == reflect.String:
		v.SetString(text)
		return nil
	case v.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		v.SetBool(b)
		return expected(err, "true or false")
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return expected(err, "a whole number")
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
		return expected(err, "a whole number")
	case v.CanFloat():
		n, err := strconv.ParseFloat(text, v.Type().Bits())
		if math.IsNaN(n) || math.IsInf(n, 0) {
			err = strconv.ErrRange
		}
		v.SetFloat(n)
		return expected(err, "a number")
	}
	return errors.New("expected a table" + firstKeys(v.Type()))
}

func expected(err error, what string) error {
	switch {
	case errors.Is(err, strconv.ErrRange):
		return errors.New("out of range")
	case err != nil:
		return errors.New("expected " + what)
	}
	return nil
}
