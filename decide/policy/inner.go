package policy

import (
	"reflect"
	"slices"

	"ksupervise/decide"
	"ksupervise/decide/internal/setting"
	"ksupervise/diag"
)

// Unmet returns, as flags, the limits that s asks for and that a run under p does not have. It leaves out the
// workspace. p may be the policy that a supervised program is told, which has none of the settings for the log.
func (s Settings) Unmet(p *Policy) (flags []string) {
	for _, d := range declarations {
		asked, has := s.field(d.Name), p.field(d.Name).Value
		isSwitch := asked.Kind() == reflect.Bool
		switch {
		case d.Site == setting.Ceiling && isSwitch && has.Bool() && slices.Contains(s.turnedOff, d.Name):
			flags = append(flags, "--"+d.Name+"=false")
		case asked.IsZero(), d.Site == setting.Ceiling, slices.Contains([]string{"workspace", "reason", "landlock-abi", "best-effort"}, d.Name):
		case d.Name == "watch" && (p.Watch == decide.WatchStrict || s.Watch == decide.WatchChanges):
		case isSwitch:
			if !has.Bool() {
				flags = append(flags, "--"+d.Name)
			}
		case !holds(has, asked.Value):
			for _, value := range asked.Texts() {
				flags = append(flags, diag.Grant{Setting: d.Name, Value: value}.Flag())
			}
		}
	}
	return flags
}

// holds reports whether a setting has the value that is asked for. Patterns must all be there, with no exception that is not asked for.
func holds(has, asked reflect.Value) bool {
	inForce, isList := has.Interface().([]string)
	if !isList {
		return has.Equal(asked)
	}
	wanted := asked.Interface().([]string)
	return !slices.ContainsFunc(wanted, func(pattern string) bool { return !slices.Contains(inForce, pattern) && !isException(pattern) }) &&
		!slices.ContainsFunc(inForce, func(pattern string) bool { return !slices.Contains(wanted, pattern) && isException(pattern) })
}

func isException(pattern string) bool { return pattern != "" && pattern[0] == '!' }
