// Requests to the server, and the drawings that it sends.

const session = document.querySelector("meta[name=session]").content;

/**
 * @param {string} route
 * @param {Object<string, unknown>} [query] each value is sent as JSON
 * @param {RequestInit} [options]
 * @returns {Promise<any>} undefined if the request crossed a rebuild: the new model is on its way
 */
async function ask(route, query = {}, options) {
  const search = new URLSearchParams([["session", session], ...Object.entries(query).map(([name, value]) => [name, JSON.stringify(value)])]);
  const response = await fetch(`/__kernelcad/${route}?${search}`, options), reply = await response.json();
  if (response.status === 409) return undefined;
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/** @typedef {{scene: Scene, shot: Shot, meshIds: number[]}} Drawing */

/**
 * Makes the player's calls that the server recorded, all but the last, which would draw.
 * @param {[string, any][]} calls
 * @param {number} sign of the meshes' ids, which start at 1 in every recording
 * @returns {Promise<Drawing>}
 */
async function replay(calls, sign) {
  const meshIds = [], { scene, shots } = calls.at(-1)[1];
  for (const [name, argument] of calls.slice(0, -1)) {
    if (name === "load") meshIds.push((argument.id *= sign));
    await player[name](argument);
  }
  scene.bodies.forEach((body) => (body.mesh *= sign));
  return { scene, shot: shots[0], meshIds };
}

/** @param {Drawing|undefined|null} drawing */
const unload = (drawing) => drawing?.meshIds.forEach((id) => player.unload(id));
