// A weld-neck pipe flange, turned from one outline, with a circle of bolt holes.
const p = params({
  bolts: { default: 6, min: 3, max: 12, step: 1 },
  bore: { default: 40, min: 20, max: 46, unit: 'mm' },
});
const r = p.bore / 2;

const turned = path()
  .moveTo(r, 0)
  .lineTo(42, 0).lineTo(42, 2) // the raised face
  .lineTo(70, 2).lineTo(70, 16)
  .lineTo(34, 16).lineTo(25, 40).lineTo(25, 46) // the neck
  .lineTo(r, 46)
  .close()
  .revolve();

const bolts = cylinder(20, 7).translate(55, 0, 0).patternCircular({ count: p.bolts, axis: 'z' });

return turned
  .fillet(4, { concave: true, atZ: 16 })
  .chamfer(1, { convex: true, atX: 70 })
  .subtract(bolts)
  .finish('steel');
