// A pillow block: a cast housing with a flanged bush, a shaft and two cap screws.
const axisHeight = 40;
const alongY = (length, radius, y) => cylinder(length, radius).rotateX(-90).translate(0, y, 0);

const foot = extrudeRoundedRect(120, 44, 10, 12).fillet(2, { face: { byNormal: 'Z' } });
const web = extrudePolygon([[-32, 6], [32, 6], [23, axisHeight], [-23, axisHeight]], 24).rotateX(90).translate(0, 12, 0);
const barrel = cylinder(36, 25).chamfer(1).rotateX(-90).translate(0, -18, axisHeight);
const housing = foot
  .union(web, barrel, cylinder(10, 6).translate(0, 0, axisHeight + 20))
  .subtract(alongY(40, 15, -20).translate(0, 0, axisHeight), cylinder(30, 2.5).translate(0, 0, axisHeight + 5))
  .subtract(cylinder(12, 5.5).translate(45, 0, 0), cylinder(12, 5.5).translate(-45, 0, 0));

const bush = alongY(36, 15, -18).union(alongY(4, 19, -22)).subtract(alongY(44, 10, -24), cylinder(20, 2));
const keyway = extrudeRoundedRect(6, 16, 2.9, 5).translate(0, -33, 6.5);
const shaft = cylinder(84, 10).chamfer(1.2).rotateX(-90).translate(0, -45, 0).subtract(keyway);

const hexagon = [0, 1, 2, 3, 4, 5].map((i) => [4.6 * Math.cos((i * Math.PI) / 3), 4.6 * Math.sin((i * Math.PI) / 3)]);
const screw = () =>
  cylinder(10, 8)
    .chamfer(0.8)
    .union(cylinder(12, 5).translate(0, 0, -12))
    .subtract(extrudePolygon(hexagon, 6).translate(0, 0, 4))
    .finish('steel');

const block = assembly('pillow block');
block.part('housing', housing.color('#5b8fc0'));
block.part('bush', bush.finish('brass'), { at: [0, 0, axisHeight] });
block.part('shaft', shaft.finish('stainless'), { at: [0, 0, axisHeight] });
block.part('left screw', screw(), { at: [-45, 0, 12] });
block.part('right screw', screw(), { at: [45, 0, 12] });
return block.model();
