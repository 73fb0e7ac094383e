// A steel cantilever, held at one end, with 100 N on the other: kernelcad fea beam.kcad.ts -o results
const beam = box(100, 10, 10);
beam.feaStudy({
  material: 'mild-steel',
  fixed: 'left',
  loads: [{ faces: { atX: 100 }, force: [0, 0, -100] }],
  minSafetyFactor: 2,
});
return beam;
