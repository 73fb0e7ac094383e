// An angle bracket with a gusset, countersunk wall screws and a slot for adjustment.
const width = param('width', 40, { min: 30, max: 80, unit: 'mm' });
const leg = param('leg', 60, { min: 45, max: 120, unit: 'mm' });
const t = param('thickness', 5, { min: 3, max: 8, unit: 'mm' });

const slot = path().moveTo(-5, -3.3).lineTo(5, -3.3).tangentArc(5, 3.3).lineTo(-5, 3.3).tangentArc(-5, -3.3).close();
const gusset = extrudePolygon([[t, t], [leg / 2, t], [t, leg / 2]], 4)
  .rotateX(90)
  .translate(0, width / 2 + 2, 0);

return box(leg, width, t)
  .union(box(t, width, leg))
  .fillet(4, { concave: true })
  .holes({ byNormal: 'X', atX: t }, {
    positions: [{ u: 8 - width / 2, v: 12 }, { u: width / 2 - 8, v: 12 }],
    diameter: 5.5,
    depth: 'through',
    countersink: { diameter: 10.4 },
  })
  .subtract(slot.extrude(t).translate(leg - 15, width / 2, 0))
  .fillet(6, { parallel: 'Z', atX: leg })
  .fillet(6, { parallel: 'X', atZ: leg })
  .union(gusset)
  .finish('anodized');
