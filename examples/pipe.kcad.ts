// Slow water in a straight pipe. Hagen-Poiseuille gives a pressure drop of 0.128 Pa.
const pipe = cylinder(200, 7).subtract(cylinder(200, 5));
pipe.cfdStudy({ flow: 'internal', fluid: 'water', inlet: 'bottom', outlet: 'top', velocity: 0.002 });
return pipe;
