// A mounting plate for a NEMA 17 stepper motor.
const side = param('side', 60, { min: 42, max: 200, unit: 'mm' });
const thickness = param('thickness', 5, { min: 2, max: 20, unit: 'mm' });

const half = 31 / 2; // the motor's screws lie on a 31 mm square
const screws = [-half, half].flatMap((u) => [-half, half].map((v) => ({ u, v })));

return box(side, side, thickness)
  .hole('top', { u: 0, v: 0, diameter: 22.5, depth: 'through', name: 'bore' })
  .holes('top', { positions: screws, diameter: 3.4, depth: 'through', name: 'screws' })
  .finish('aluminium');
