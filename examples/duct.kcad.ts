// An adapter from an 80 mm fan to a round hose.
const hose = param('hose', 50, { min: 30, max: 70, unit: 'mm', description: 'Outer diameter of the spigot' });
const wall = 2;

const cone = (inset: number) =>
  path().circle(0, 0, 40 - inset).loft(path().circle(0, 12, hose / 2 - inset), { spacing: 45 }).translate(0, 0, 3);
const spigot = (inset: number) => cylinder(15, hose / 2 - inset).translate(0, 12, 48);
const screws = [-35.75, 35.75].flatMap((u) => [-35.75, 35.75].map((v) => ({ u, v })));

return extrudeRoundedRect(84, 84, 6, 3)
  .holes('top', { positions: screws, diameter: 4.5, depth: 'through' })
  .hole('top', { diameter: 80 - 2 * wall, depth: 'through' })
  .union(cone(0).subtract(cone(wall)), spigot(0).subtract(spigot(wall)))
  .finish('pla', { color: '#d9662b' });
