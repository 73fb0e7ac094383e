// Slow water in a straight pipe. Hagen-Poiseuille gives a pressure drop of 0.257 Pa.
const pipe = cylinder(400, 7).subtract(cylinder(400, 5));
pipe.cfdStudy({ flow: 'internal', fluid: 'water', inlet: 'bottom', outlet: 'top', velocity: 0.002 });
return pipe;
