// A bent drawer handle on two feet, which are tapped from behind.
const span = param('span', 96, { min: 64, max: 192, unit: 'mm', description: 'Distance between the screws' });
const rise = 32;

// Half an ellipse from foot to foot.
const rail = Array.from({ length: 25 }, (_, i) => {
  const angle = (Math.PI * i) / 24;
  return [(-span / 2) * Math.cos(angle), 0, 8 + rise * Math.sin(angle)];
});
const bow = path().circle(0, 0, 4).sweep(rail, { spine: 'smooth' });

const feet = cylinder(10, 8)
  .chamfer(2, 'top')
  .threadedHole('bottom', { spec: 'M4', depth: 7 })
  .translate(span / 2, 0, 0)
  .mirror('yz');

return feet.union(bow).finish('brass');
