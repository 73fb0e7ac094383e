// A V-belt pulley with a hub, a keyway and lightening holes.
const radius = param('radius', 40, { min: 36, max: 80, unit: 'mm' });
const shaft = 12;

const wheel = path()
  .moveTo(shaft / 2, 0).lineTo(radius, 0)
  .lineTo(radius, 2).lineTo(radius - 10, 5.5).lineTo(radius - 10, 8.5).lineTo(radius, 12) // the groove
  .lineTo(radius, 14).lineTo(radius - 13, 14)
  .lineTo(radius - 13, 6).lineTo(12, 6) // the web
  .lineTo(12, 24).lineTo(shaft / 2, 24)
  .close()
  .revolve();

const keyway = box(4, shaft / 2 + 1.8, 24).translate(-2, 0, 0);
const windows = cylinder(6, 4).translate((radius - 1) / 2, 0, 0).patternCircular({ count: 6, axis: 'z' });

return wheel.fillet(1, { concave: true, atZ: 6, tolerance: 0.1 }).subtract(keyway, windows).finish('aluminium');
