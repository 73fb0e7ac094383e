// An electronics enclosure with screw posts, a cable hole, a USB port and a vented lid.
const length = param('length', 90, { min: 70, max: 160, unit: 'mm' });
const width = param('width', 60, { min: 50, max: 120, unit: 'mm' });
const height = param('height', 30, { min: 24, max: 60, unit: 'mm' });
const lift = param('lift', 20, { min: 0, max: 60, unit: 'mm', description: 'How far the lid is raised' });
const wall = 2;

const corners = [-1, 1].flatMap((i) => [-1, 1].map((j) => ({ u: i * (length / 2 - 5), v: j * (width / 2 - 5) })));
const port = path().moveTo(-6, -3).lineTo(6, -3).lineTo(6, 3).lineTo(-6, 3).close();

const base = extrudeRoundedRect(length, width, 6, height)
  .shell(wall, { face: 'top' })
  .hole({ byNormal: '-X', atX: -length / 2 }, { diameter: 12.5, depth: 'through' })
  .cutout(port, { face: { byNormal: 'X', atX: length / 2 }, depth: wall })
  .union(corners.map(({ u, v }) => cylinder(height, 4).translate(u, v, 0)))
  .holes({ byNormal: 'Z', atZ: height }, { positions: corners, diameter: 3, depth: 10, thread: true })
  .finish('abs', { color: '#3d6a8f' });

const vents = extrudeRoundedRect(3, width / 2, 1.5, 3).translate(-15, 0, 0).patternLinear({ count: 6, direction: [1, 0, 0], spacing: 6 });
const lid = extrudeRoundedRect(length, width, 6, 3)
  .chamfer(0.8, { face: 'top' })
  .holes('top', { positions: corners, diameter: 3.4, depth: 'through', countersink: { diameter: 6.3 } })
  .subtract(vents)
  .finish('abs', { color: '#d9dde2' });

return assembly('enclosure').part('base', base).part('lid', lid, { at: [0, 0, height + lift] }).model();
