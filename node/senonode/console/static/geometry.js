// Points are [x, y], and outlines are lists of points.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const round = (value) => Math.round(value * 100) / 100;
export const distance = ([x, y], [u, v]) => Math.hypot(x - u, y - v);
export const pointsOf = (polygon) => [...polygon.points].map(({ x, y }) => [round(x), round(y)]);
export const setPoints = (polygon, points) => polygon.setAttribute("points", points.join(" "));

export function area(outline) {
  const twice = outline.reduce((sum, [x, y], index) => {
    const [u, v] = outline.at(index - 1);
    return sum + u * y - x * v;
  }, 0);
  return Math.abs(twice) / 2;
}

export function contains(outline, [px, py]) {
  const crossed = outline.filter(([x, y], index) => {
    const [u, v] = outline.at(index - 1);
    return y > py !== v > py && px < x + ((u - x) * (py - y)) / (v - y);
  });
  return crossed.length % 2 === 1;
}
