package script

// The samples of arguments_test.go for assemblies and animations.
func init() {
	for _, option := range []string{"part of an assembly: options.connectors.*.", "connector of a part: options."} {
		withoutEffect[option+"type"], withoutEffect[option+"normal"] = "it describes the connector", "an axis comes first"
	}
	withoutEffect["mate of an assembly: options.limitsDeg"] = "only a pose outside them has an effect"
	withoutEffect["mate of an assembly: options.pose"] = "solvedModel overrides it"
	samples = append(samples,
		`param('a', 1); animationView({name: 'n', fps: 9, param: 'a', from: 1, to: 2, durationMs: 9}); return sphere(1)`,
		`param('a', 1); animationView({name: 'n', fps: 9, tracks: [{param: 'a', keys: [{atMs: 5, value: 1, ease: 'step'}]}]}); return sphere(1)`,
		`const a = assembly('n'), b = box(1, 1, 1);
		const p = a.part('p', b, {at: [1, 2, 3], material: 'pla', density: 9, connectors: {c: {type: 'axis', normal: 'z', origin: [1, 2, 3], axis: 'x'}}});
		a.part('q', b, {connectors: {c: {origin: [0, 0, 0]}}, connect: {connector: 'c', to: p.connector('c'), name: 'n'}});
		a.connect('m', 'p.c', 'q.c');
		a.part('r', b).connector('c', {origin: [1, 0, 0], axis: 'y', normal: 'z', type: 'axis'});
		a.mate('o', 'r.c', 'p.c', 'revolute', {pose: 9, limitsDeg: [0, 5]});
		a.model(); const s = a.solvedModel({o: 7}, {validate: 'off'});
		s.part('p');
		return s`,
	)
}
