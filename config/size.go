package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Size is a number of bytes, written as 512, "64k" or "1.5MiB". As in HAProxy
// and nginx, every unit is a power of 1024.
type Size int64

const sizeUnits = "KMGT"

var sizePattern = LazyRegexp(`^(\d+(?:\.\d+)?) *(?:([` + sizeUnits + `])I?)?B?$`)

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	parts := sizePattern().FindStringSubmatch(strings.ToUpper(strings.TrimSpace(string(text))))
	if parts == nil {
		return errors.New(`expected a size such as 512, "64KiB" or "10MiB"`)
	}
	n, _ := strconv.ParseFloat(parts[1], 64)
	if parts[2] != "" {
		n *= float64(int64(1024) << (10 * strings.Index(sizeUnits, parts[2])))
	}
	if n > 1<<50 {
		return errors.New("out of range")
	}
	*s = Size(n)
	return nil
}

// MarshalText writes the size in the largest unit that divides it.
func (s Size) MarshalText() ([]byte, error) {
	unit := "B"
	for i := 0; i < len(sizeUnits) && s != 0 && s%1024 == 0; i++ {
		s, unit = s/1024, sizeUnits[i:i+1]+"iB"
	}
	return fmt.Appendf(nil, "%d%s", int64(s), unit), nil
}
