package script

// The samples of arguments_test.go for solids, paths, features and display.
func init() {
	cannedReplies["bounds"] = `{"min": [1, 2, 3], "max": [5, 7, 9]}`
	cannedReplies["catalog"] = `"return sphere(1)"`
	withoutEffect["boundingBox of a Shape: options"] = "the box is always exact"
	withoutEffect["boundingBox of a Shape: options.exact"] = "the box is always exact"
	withoutEffect["require: predicate"] = "it is called, so it is read from the script's own value"
	withoutEffect["params: defaults.<any key>"] = "its keys are read in their order, from the script's own object"
	for _, name := range []string{"valueOf", "toJSON"} {
		withoutEffect[name+" of a parameter: ...hint"] = "JavaScript passes it"
	}
	const (
		labels = "faceLabels: {lid: 'top'}"
		shared = "depth: 5, name: 'n', enabled: false"
		bore   = "counterbore: {diameter: 9, depth: 1}"
		sink   = "countersink: {diameter: 9, angleDeg: 100}"
		row    = "{count: 2, direction: 'x', spacing: 3}"
		meta   = "min: 1, max: 9, step: 1, choices: [2, 3], description: 'd', label: 'l', unit: 'u', group: 'g'"
	)
	for _, expression := range []string{
		"box(1, 2, 3, true, {" + labels + "})", "cylinder(1, 2, 8, {" + labels + "})", "sphere(1)", "torus(5, 1, 6)",
		"extrudeRect(1, 2, 3, {twistAngle: 9, " + labels + "})", "extrudeCircle(1, 2, {twistAngle: 9, " + labels + "})",
		"extrudePolygon([[0, 0], [1, 0], [0, 1]], 2, {twistAngle: 9, " + labels + "})",
		"extrudeRoundedRect(5, 6, 1, 2, {axis: 'x', twistAngle: 9, " + labels + "})",

		"box(param('a', 2, {" + meta + "}), params({b: 1, c: {default: 2, " + meta + "}}).b, 1)",
		"box(param('a', 2).add(1).subtract(1).multiply(2).divide(2).min(1).max(4).clamp(1, 3), param('b', 1).clamp(2, 9), param('c', 2).min(1))",
		"((p) => box(p.add(1), p.subtract(1), p.multiply(2).divide(3)).translate(p.max(3), p.valueOf(1), p.toJSON('')))(param('a', 2))",

		"path().moveTo(0, 0).lineTo(9, 0).label('l').tangentArc(9, 4).threePointsArc(5, 4, 7, 5).sagittaArc(4, 4, 0.1).radiusArc(3, 4, 2).bulgeArc(2, 4, 0.2).close().extrude(1)",
		"path().moveTo(0, 0).quadraticTo([1, 1], [2, 0]).bezierTo([3, 1], [4, 1], [5, 0]).close().extrude(1)",
		"path().moveTo(5, 0).spline([[5, 0], [6, 3], [4, 5]]).smoothSpline(1, 5, {startTangent: [0, 1], endTangent: 200}).close().extrude(1)",
		"path().circle(1, 2, 3, 6).reflect('x').extrude(1, {twistAngle: 9, " + labels + "})",
		"disc().revolve({angleDeg: 90, axis: {through: [1, 2], direction: [1, 3]}, " + labels + "})", "b.offsetFaces('top', 1)",
		"disc().loft(disc(), {spacing: 3, ruled: true, twistDeg: 9, " + labels + "})",
		"disc().loft([disc()], {planes: [{plane: 'XY'}, {plane: 'YZ', origin: [1, 2, 3], rotationDeg: 9}]})",
		"disc().sweep([[0, 0, 0], [0, 0, 9], [9, 0, 9]], {spine: 'polyline', frenet: true, transitionMode: 'round', " + labels + "})",
		"disc().sweep(helix({radius: 9, pitch: 5, turns: 0.5, axis: 'X', pointsPerTurn: 8, startAngle: 1}), {spine: 'smooth'})",

		"disc().sweep(helix({radius: 9, pitch: 5, turns: 0.5}), {spine: 'helix', section: 'transverse'})",
		"b.datum('A', 'top').tolerance({type: 'flatness', value: 1, face: 'top', edge: 'e', datums: ['A'], modifier: 'M'}).dimension({kind: 'linear'})",
		"(await b.boundingBox({exact: true}), b)", "(require('r', true), b)",
		"b.translate(1, 2, 3).rotate('x', 9, [1, 2, 3]).rotateX(9, [1, 2, 3]).rotateY(9, [1, 2, 3]).rotateZ(9, [1, 2, 3]).alongAxis('x').scale(1, 2, 3)",
		"b.reflect({plane: 'xy', offset: 1}).mirror({plane: 'yz', offset: 1})",
		"(await b.recenter({x: false, y: false, z: false})).seatOnFloor({center: false})",
		"union(b, sphere(1)).union(sphere(2)).subtract(sphere(3)).intersect(sphere(4))",
		"b.patternLinear(" + row + ").patternGrid({x: " + row + ", y: " + row + "}).patternCircular({count: 2, axis: 'z', angleDeg: 90, pivot: [1, 2, 3]})",

		"b.shell(1, {enabled: false, face: {atX: 1, atY: 2, atZ: 3, tolerance: 2, byNormal: 'Z', parallelTo: 'XY', ofSurfaceType: 'PLANE', containsPoint: [1, 2, 3], minArea: 1, maxArea: 2, near: [1, 2, 3], boundingBoxIn: {min: [1, 2, 3], max: [4, 5, 6]}}})",
		"b.shell(1, {face: [{inPlane: 'XY', boundingBoxIn: {xMin: 1, xMax: 2, yMin: 1, yMax: 2, zMin: 1, zMax: 2}}, {face: 'top'}]})",
		"b.fillet(1, {atX: 1, atY: 2, atZ: 3, within: {min: [1, 2, 3], max: [4, 5, 6]}, parallel: 'Z', perpendicular: 'X', convex: true, concave: false, minAngle: 1, maxAngle: 2, ofCurveType: 'LINE', tolerance: 2, angleTolerance: 5, near: [1, 2, 3]}, {enabled: false})",
		"b.fillet([{edges: {parallelTo: 'Z', within: {xMin: 1, xMax: 2, yMin: 1, yMax: 2, zMin: 1, zMax: 2}}, radius: 1}]).fillet(1, {face: 'top'})",
		"b.chamfer(1, 'top', {distance2: 2, face: 'top', enabled: false}).chamfer(1, 'top', {angleDeg: 30}).chamfer([{edges: 'top', distance: 1}])",
		"(await selectEdges(b, {atZ: 1}), b)",
		"b.hole('top', {u: 1, v: 2, diameter: 5, thread: {pitch: 1, clearance: 0.1, modeled: false}, " + shared + ", " + bore + "}).hole('top', {diameter: 1, depth: 9, " + sink + "})",
		"b.holes('top', {positions: [{u: 1, v: 2}], diameter: 5, thread: true, " + shared + ", " + bore + "}).holes('top', {positions: [{u: 1}], diameter: 1, depth: 9, " + sink + "})",
		"b.threadedHole('top', {u: 1, v: 2, spec: 'M3', " + shared + ", " + bore + "}).threadedHole('top', {spec: 'M3', depth: 9, " + sink + "})",
		"b.cutout(disc(), {face: 'top', " + shared + "})",

		"b.color('#123')", "b.finish('brass', {color: '#123', face: 'top'})",
		"b.material({baseColor: '#123', name: 'n', metalness: 0.2, roughness: 0.2, opacity: 0.2, clearcoat: 0.2, clearcoatRoughness: 0.2, ior: 1.5, sheen: 0.2, face: 'top'})",
		"b.material({baseColor: '#123', transmission: 0.2, textures: {albedo: {path: 'a.png', repeat: [2, 2], offset: [1, 1], rotation: 9}}})",
		"(setRenderEnvironment({preset: 'studio', intensity: 2, rotation: 9}), setCameraTarget(1, 2, 3), setCameraDistance(9), b)",
		"(setRenderEnvironment({url: 'a.hdr'}), b)",
		"(referenceImage('a.png', {plane: {plane: 'xy', offset: 1}, anchor: [1, 2, 3], scale: 9, opacity: 0.2, flipU: true, flipV: true}), b)",
		"(b.feaStudy({material: {E: 9, nu: 0.3, yield: 9, name: 'n'}, fixed: 'top', loads: [{faces: 'left', force: [1, 2, 3], name: 'n'}], meshSize: 2, minSafetyFactor: 2, name: 'n'}), b)",

		"lib.fromSTEP('a', {solid: 1})", "lib.fromBREP('a')", "lib.from3MF('a', {tolerance: 0.1, maxTriangles: 9, allowOpen: false})",
		"lib.fromSTL('a', {tolerance: 0.1, maxTriangles: 9, allowOpen: false})",
		"(await lib.fromDXF('a', {units: 'in', tolerance: 0.1}), b)", "lib.fetchPart('a')",
		"(await lib.fromSVG('a', {units: 'in', tolerance: 0.1, curveTolerance: 0.1}), b)",
	} {
		samples = append(samples, "const b = box(9, 9, 9), disc = () => path().circle(5, 0, 1); return "+expression)
	}
}
