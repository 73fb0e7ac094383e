package policy

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
)

const defaultKeepLimit = "16G"

// KeepBytes returns the room that --keep has for one run.
func (p *Policy) KeepBytes() int64 {
	size, _ := parseSize(cmp.Or(p.KeepLimit, defaultKeepLimit)) // it has been checked
	return size
}

func checkSize(text string) error {
	_, err := parseSize(text)
	return err
}

// parseSize reads a size such as 500M, 1.5G or 2TiB. The units count in powers of 1024.
func parseSize(text string) (int64, error) {
	text = strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), "B"), "I")
	digits := strings.TrimRight(text, "KMGT")
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	size := math.Ldexp(number, 10*(1+strings.Index("KMGT", text[len(digits):])))
	if err != nil || len(text) != len(digits)+1 || !(size >= 1 && size < 1<<60) {
		return 0, errors.New("want a size with K, M, G or T, such as 100G")
	}
	return int64(size), nil
}

// SiteRetention returns how long the site policy has kept content stay, such as "365d", or "".
func SiteRetention() (string, error) {
	s, err := readSite(siteFile)
	if s == nil {
		return "", err
	}
	return s.Retention, nil
}
