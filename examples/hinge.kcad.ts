// A butt hinge that opens and closes: kernelcad animate hinge.kcad.ts
const angle = param('angle', 40, { min: 0, max: 150, unit: 'deg' });
const length = 60;

// A leaf lies beside the pin's axis, Y, and holds it by the knuckles that start at ys.
function leaf(side: number, ys: number[]) {
  const along = (radius: number, y: number, size: number) => cylinder(size, radius).alongAxis([0, 1, 0]).translate(0, y, 0);
  const plate = box(24, length, 2.5)
    .holes('top', { positions: [-20, 0, 20].map((v) => ({ u: 2, v })), diameter: 4, depth: 'through', countersink: { diameter: 7 } })
    .fillet(4, { parallel: 'Z', atX: 24 })
    .translate(5, 0, -4);
  const knuckles = ys.flatMap((y) => [along(4, y, 19.5), box(6, 19.5, 2.5).translate(0, y, -4)]);
  const shape = plate.union(knuckles).subtract(along(2.1, 0, length));
  return side > 0 ? shape : shape.reflect('yz');
}

const pin = cylinder(length, 2).union(cylinder(2, 3.5).translate(0, 0, length)).alongAxis([0, 1, 0]);
const axis = { type: 'axis', origin: { kind: 'vec3', value: [0, 0, 0] }, axis: [0, 1, 0] };
const seat = { type: 'frame', origin: axis.origin };

const hinge = assembly('hinge');
hinge.part('frame leaf', leaf(1, [0, 40.5]).finish('steel')).connector('axis', axis).connector('seat', seat);
hinge.part('door leaf', leaf(-1, [20.25]).finish('brass')).connector('axis', axis);
hinge.part('pin', pin.finish('stainless')).connector('seat', seat);
hinge.mate('swing', 'frame leaf.axis', 'door leaf.axis', 'revolute', { pose: angle, limitsDeg: [0, 150] });
hinge.mate('seat', 'frame leaf.seat', 'pin.seat', 'fastened');

animationView({
  tracks: [{ param: 'angle', keys: [{ atMs: 0, value: 0 }, { atMs: 1000, value: 120, ease: 'easeInOut' }, { atMs: 2000, value: 0, ease: 'easeInOut' }] }],
});
return hinge.model();
