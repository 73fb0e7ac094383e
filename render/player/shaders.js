// The programs that draw surfaces and lines. They work in the camera's space.

const surfaceVertex = `
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in float value;
layout(location = 3) in vec2 uv;
uniform mat3x4 toCamera;
uniform vec3 toClip;
out vec3 vPosition, vNormal;
out float vValue;
out vec2 vUV;
void main() {
  vPosition = vec4(position, 1) * toCamera;
  vNormal = vec4(normal, 0) * toCamera;
  vValue = value;
  vUV = uv;
  gl_Position = vec4(vPosition * toClip, 1);
}`;

// One of RGB, HEAT, CAP, MARK, MASK, DEPTH and NORMALS is defined, and CUT if there is a section.
// A textured coat defines ALBEDO_MAP and the like, for each of its images.
const surfaceFragment = `
in vec3 vPosition, vNormal;
in float vValue;
in vec2 vUV;
uniform vec3 toClip, color, emissive, sky, ground, lampDirection[3], lampColor[3], bands[16];
uniform vec4 cut;
uniform vec2 hatch;
uniform float metalness, roughness, opacity, lampSize[3], bandCount;
out vec4 pixel;

uniform sampler2D albedoMap, normalMap, roughnessMap, metalnessMap, emissiveMap;
uniform mat2x3 albedoMatrix, normalMatrix, roughnessMatrix, metalnessMatrix, emissiveMatrix;

// An image's rows run downward, and v upward.
vec3 lookUp(sampler2D image, mat2x3 matrix) {
  return texture(image, vec3(vUV, 1) * matrix * vec2(1, -1)).rgb;
}

// Tilts a normal as the normal map says. The directions of u and v come from how they change across the screen.
vec3 bumped(vec3 n) {
  vec2 uv = vec3(vUV, 1) * normalMatrix;
  vec3 a = cross(dFdy(vPosition), n), b = cross(n, dFdx(vPosition));
  vec3 right = a * dFdx(uv.x) + b * dFdy(uv.x), up = a * dFdx(uv.y) + b * dFdy(uv.y);
  vec3 tilt = 2.0 * lookUp(normalMap, normalMatrix) - 1.0;
  return normalize(tilt.x * right / max(length(right), 1e-20) + tilt.y * up / max(length(up), 1e-20) + max(tilt.z, 0.01) * n);
}

vec3 shade(vec3 n, vec3 color, float metalness, float roughness) {
  // The projection is parallel, but light is seen from a point: flat faces get a gradient.
  vec3 v = normalize(vec3(-vPosition.xy * toClip.y, 3.0));
  vec3 r = reflect(-v, n), albedo = color * color;
  float blur = 0.12 + roughness;
  vec3 diffuse = mix(ground, sky, 0.5 + 0.5 * n.y);
  vec3 mirror = 1.25 * mix(ground, sky, smoothstep(-blur - 0.35, blur, r.y));
  for (int i = 0; i < 3; i++) {
    diffuse += lampColor[i] * max((dot(n, lampDirection[i]) + 0.15) / 1.15, 0.0);
    float width = lampSize[i] + 0.5 * roughness * roughness;
    mirror += lampColor[i] * (0.45 / (width + 0.08)) * exp((dot(r, lampDirection[i]) - 1.0) / width);
  }
  float grazing = 1.0 - clamp(dot(n, v), 0.0, 1.0);
  grazing *= grazing;
  vec3 reflectance = mix(vec3(0.045), albedo, 0.7 * metalness) + 0.25 * (1.0 - roughness) * grazing * grazing;
  vec3 light = albedo * diffuse * (1.0 - 0.7 * metalness) + mirror * reflectance;
  vec3 excess = max(light - 0.7, 0.0);
  return sqrt(min(light, 0.7) + 0.3 * excess / (0.3 + excess));
}

void main() {
#ifdef CUT
  if (dot(cut, vec4(vPosition, 1)) > 0.0) discard;
#endif
  vec3 n = normalize(gl_FrontFacing ? vNormal : -vNormal);
#if defined(RGB)
  vec3 tint = color;
  vec2 finish = vec2(metalness, roughness);
#ifdef ALBEDO_MAP
  tint *= lookUp(albedoMap, albedoMatrix);
#endif
#ifdef NORMAL_MAP
  n = bumped(n);
#endif
#ifdef METALNESS_MAP
  finish.x *= lookUp(metalnessMap, metalnessMatrix).b;
#endif
#ifdef ROUGHNESS_MAP
  finish.y *= lookUp(roughnessMap, roughnessMatrix).g;
#endif
  vec3 lit = shade(n, tint, finish.x, finish.y);
  lit = min(sqrt(lit * lit + emissive * emissive), 1.0);
#ifdef EMISSIVE_MAP
  vec3 emitted = lookUp(emissiveMap, emissiveMatrix);
  lit = min(sqrt(lit * lit + emitted * emitted), 1.0);
#endif
  pixel = vec4(lit, 1) * opacity;
#elif defined(HEAT)
  // Shading stays slight, so that a colour can be found in the legend.
  vec3 band = bands[int(clamp(vValue * bandCount, 0.0, bandCount - 1.0))];
  pixel = vec4(band * min(0.72 + 0.33 * max(dot(n, vec3(-0.2, 0.55, 0.81)), 0.0), 1.0), 1);
#elif defined(CAP)
  float away = abs(fract((gl_FragCoord.x + hatch.x * gl_FragCoord.y) / hatch.y) - 0.5) * hatch.y;
  pixel = vec4(mix(color * 0.45, mix(color, vec3(1), 0.45), smoothstep(0.2, 1.4, away)), 1);
#elif defined(MARK)
  // The light stripes set it off from a texture of the same colour.
  float away = abs(fract((gl_FragCoord.x + gl_FragCoord.y) / hatch.y) - 0.5) * hatch.y;
  vec3 lit = color * (0.72 + 0.28 * max(dot(n, vec3(-0.2, 0.55, 0.81)), 0.0));
  pixel = vec4(mix(mix(lit, vec3(1), 0.35), lit, smoothstep(0.6, 1.8, away)), 1);
#elif defined(MASK)
  pixel = vec4(color, 1);
#elif defined(DEPTH)
  pixel = vec4(vec3(0.5 - 0.5 * vPosition.z * toClip.z), 1);
#elif defined(NORMALS)
  pixel = vec4(0.5 + 0.5 * n, 1);
#endif
}`;

// A line is a thin rectangle; w is the distance from its middle, in pixels.
const lineVertex = `
layout(location = 0) in vec4 corner;
uniform vec3 toClip;
out float vAcross;
void main() {
  vAcross = corner.w;
  gl_Position = vec4(corner.xyz * toClip, 1);
}`;

const lineFragment = `
in float vAcross;
uniform vec3 color;
uniform float halfWidth;
out vec4 pixel;
void main() {
  pixel = vec4(color, 1) * clamp(halfWidth + 0.5 - abs(vAcross), 0.0, 1.0);
}`;
