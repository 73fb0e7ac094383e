package wrap

import (
	"bytes"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"ksupervise/tests/harness"
)

func conforms(t *testing.T, schema, instance value) bool {
	t.Helper()
	decode := func(v value) any {
		decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(v))
		harness.Must(t, err)
		return decoded
	}
	compiler := jsonschema.NewCompiler()
	harness.Must(t, compiler.AddResource("mem:///schema", decode(schema)))
	compiled, err := compiler.Compile("mem:///schema")
	harness.Must(t, err)
	return compiled.Validate(decode(instance)) == nil
}

func TestNoteReachesAModelThatGetsOnlyStructuredContent(t *testing.T) {
	const (
		closed = `{"type":"object","properties":{"n":{"type":"number"}},"additionalProperties":false}`
		data   = `{"n":1}`
	)
	for _, c := range []struct {
		schema, data string
		extended     bool
		carrier      string // of the note: "member", "text" or "error"
	}{
		{"", data, false, "member"},
		{`{"type":"object", "required":["n"]}`, data, false, "member"},
		{`{"type":"object","additionalProperties":{}}`, data, false, "member"},
		{closed, data, true, "member"},
		{`{"propertyNames":{"type":"string"},"additionalProperties":{"type":"number"}}`, data, true, "member"},
		{`{"allOf":[{"properties":{"n":true}}],"unevaluatedProperties":false}`, data, true, "member"},
		{`{"oneOf":[{"required":["m"]},` + closed + `]}`, data, true, "member"},
		{`{"$ref":"#/$defs/a","$defs":{"a":{"anyOf":[{"$ref":"#/$defs/b"}]},"b":` + closed + `}}`, data, true, "member"},
		{"", `[1,2]`, false, "text"},
		{`{"type":"array"}`, `[1,2]`, false, "error"},
		{`{"maxProperties":1,"additionalProperties":{"type":"number"}}`, data, false, "error"},
		{`{"propertyNames":{"maxLength":1}}`, data, false, "error"},
		{`{"$ref":"#a","$defs":{"a":{"$anchor":"a","maxProperties":1}}}`, data, false, "error"},
	} {
		t.Run(c.schema+c.data, func(t *testing.T) {
			r := newRig(t)
			page := `{"tools":[{"name":"t"}]}`
			if c.schema != "" {
				page = `{"tools":[{"name":"t","outputSchema":` + c.schema + `}]}`
			}
			r.ask(1, "tools/list", "{}")
			listed := r.reply(1, page)
			if extended := listed != response(1, page); extended != c.extended {
				t.Errorf("listed as %s", listed)
			}
			schema := value(listed).object().get("result").object().get("tools").items()[0].object().get("outputSchema")
			if c.extended && (!conforms(t, schema, value(c.data)) || conforms(t, schema, value(`{"n":1,"other":"x"}`))) {
				t.Errorf("the schema has changed its meaning: %s", schema)
			}

			sent := `{"content":[],"structuredContent":` + c.data + `}`
			r.call(2, "{}")
			r.untouched(2, sent)
			r.call(3, "{}")
			r.Observe(denial("/o/a"))
			result := value(r.reply(3, sent)).object().get("result").object()
			structured, texts := result.get("structuredContent"), strings.Join(result.get("content").texts(), " ")
			if !strings.Contains(texts, "/o/a") || result.get("isError").is("true") != (c.carrier == "error") {
				t.Errorf("%s", result.value())
			}
			if c.carrier != "member" {
				if structured != nil || !strings.Contains(texts, c.data) {
					t.Errorf("%s", result.value())
				}
			} else if members := structured.object(); !strings.Contains(members.get(noteMember).text(), "/o/a") ||
				!members.without(noteMember).value().is(c.data) || schema != nil && !conforms(t, schema, structured) {
				t.Errorf("%s against %s", structured, schema)
			}
			r.recorded("start t 2", "end t 2", "start t 3", "end t 3")
		})
	}
}
