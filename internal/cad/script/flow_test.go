package script

func init() {
	samples = append(samples, `const b = box(9, 9, 9);
		b.cfdStudy({name: 'n', flow: 'internal', fluid: {rho: 2, nu: 3, name: 'oil'}, fluidVolume: 'solid', inlet: 'left', outlet: ['right', 'top'],
			flowRateLpm: 2, outletPressurePa: 5, meshSize: 2, iterations: 50, residualTarget: 1e-3, turbulence: 'laminar'});
		b.cfdStudy({flow: 'external', velocity: 2, direction: '-Y', referenceAreaMm2: 4});
		return b;`)
}
