package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// addParamFlag gives a command that calls runScript the --param flag.
func addParamFlag(cmd *cobra.Command) {
	cmd.Flags().Var(params{}, "param", "set a parameter, as `name=value` (repeats)")
}

// params is the value of --param.
type params map[string]any

func (params) String() string { return "" }
func (params) Type() string   { return "param" }

// Set reads name=value. The value is JSON, or else text.
func (p params) Set(setting string) error {
	name, text, found := strings.Cut(setting, "=")
	if name = strings.TrimSpace(name); name == "" || !found {
		return errors.New("it is not of the form name=value")
	}
	var value any
	if json.Unmarshal([]byte(text), &value) != nil {
		value = text
	}
	p[name] = value
	return nil
}

// nameOrJSON reads the text of a flag that takes a name, or an object or a list in JSON.
func nameOrJSON(flag, text string) (value any, err error) {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return text, nil
	}
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return nil, fmt.Errorf("%s is not valid JSON: %w", flag, err)
	}
	return value, nil
}

// rejectZero refuses a 0 given for a number or duration whose zero value stands for its default.
func rejectZero(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && strings.Trim(flag.Value.String(), "-s") == "0" {
			return errors.New("--" + name + " cannot be 0")
		}
	}
	return nil
}
