package trace

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/safefile"
)

const (
	ledgerNotFound = "reference.assumptions.ledger-not-found"
	unknownID      = "reference.assumptions.unknown-resolution-id"
	maxLedgerSize  = 16 << 20
)

// A Resolution settles one fact: Value overrides it, or else Confirm accepts it.
type Resolution struct {
	ID      string
	Value   json.RawMessage
	Confirm bool
}

// object is a JSON object. A stored ledger is kept in this form, so that members which others added survive.
type object = map[string]any

// Resolved is a ledger after Resolve, and the values of the facts that were settled.
type Resolved struct {
	Ledger      object             `json:"ledger"`
	Overrides   object             `json:"paramOverrides"`
	Diagnostics []*diag.Diagnostic `json:"-"`
}

// rewriting keeps two calls in this process from undoing each other's change.
var rewriting sync.Mutex

// Resolve settles facts in the ledger at path, and rewrites it. After an error the file is as it was.
func Resolve(ctx context.Context, path string, resolutions []Resolution) (*Resolved, error) {
	rewriting.Lock()
	defer rewriting.Unlock()
	ledger, facts, err := readLedger(ctx, path)
	if err != nil {
		return nil, err
	}
	result := &Resolved{Ledger: ledger, Overrides: object{}}
	byID := map[any]object{}
	var ids []string
	for _, fact := range facts {
		byID[fact["id"]], ids = fact, append(ids, fact["id"].(string))
	}
	for _, r := range resolutions {
		if byID[r.ID] == nil {
			d := diag.New(unknownID, fmt.Sprintf("The ledger has no fact %.60q.", r.ID), fmt.Sprintf("Its facts are: %.2000s.", strings.Join(ids, ", ")))
			d.Severity = diag.Warn
			result.Diagnostics = append(result.Diagnostics, d)
		} else if err := result.settle(byID[r.ID], r); err != nil {
			return nil, err
		}
	}
	var left []string
	for i, fact := range facts {
		if fact["resolution"] != confirmed && fact["resolution"] != overridden {
			left = append(left, ids[i])
		}
	}
	ledger["unresolvedCount"], result.Diagnostics = len(left), append(result.Diagnostics, stillOpen(left)...)
	text, err := encode(ledger)
	if err != nil {
		return nil, err
	}
	return result, safefile.Write(ctx, path, text)
}

func (result *Resolved) settle(fact object, r Resolution) error {
	switch {
	case r.Value != nil:
		fact["value"], fact["resolution"] = r.Value, overridden
		var size float64
		if r.ID == scaleID && json.Unmarshal(r.Value, &size) == nil && size > 0 {
			result.Ledger["scale"] = Scale{size, "resolution"}
		} else if r.ID == scaleID {
			return diag.New(model.InvalidArgs, "The value of scale must be a number above 0.", "Give the size of a pixel, in mm.")
		}
	case !r.Confirm:
		return diag.New(model.InvalidArgs, fmt.Sprintf("The resolution of %.60q has neither a value nor confirm: true.", r.ID), "Give one of them.")
	case fact["kind"] == "missing" && fact["value"] == nil:
		return diag.New(model.InvalidArgs, fmt.Sprintf("The fact %.60q is missing, so there is nothing to confirm.", r.ID), "Give its value.")
	default:
		fact["resolution"] = confirmed
	}
	if fact["value"] != nil {
		result.Overrides[r.ID] = fact["value"]
	}
	return nil
}

func readLedger(ctx context.Context, path string) (ledger object, facts []object, err error) {
	const hint = "trace_from_image writes a ledger if it is given a ledgerPath."
	text, err := model.ReadText(ctx, path, maxLedgerSize)
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	} else if err != nil {
		return nil, nil, diag.New(ledgerNotFound, model.Diagnose(err).Message, hint)
	}
	if ledger, facts, err = parseLedger(text); err != nil {
		return nil, nil, diag.New(ledgerNotFound, fmt.Sprintf("%s is no ledger: %v.", path, err), hint)
	}
	return ledger, facts, nil
}

func parseLedger(text string) (ledger object, facts []object, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // so that numbers are written back as they were
	if err := decoder.Decode(&ledger); err != nil {
		return nil, nil, fmt.Errorf("it is not a JSON object (%w)", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, nil, errors.New("there is more text after the JSON object")
	}
	list, ok := ledger["facts"].([]any)
	if !ok {
		return nil, nil, errors.New("it has no list of facts")
	}
	taken := map[string]bool{}
	for i, item := range list {
		fact, _ := item.(object)
		id, _ := fact["id"].(string)
		if id == "" || taken[id] {
			return nil, nil, fmt.Errorf("fact %d has no id of its own", i+1)
		}
		facts, taken[id] = append(facts, fact), true
	}
	return ledger, facts, nil
}

func encode(ledger any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(ledger)
	return text.Bytes(), err
}
