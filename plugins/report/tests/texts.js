// What is wrong with the text that the page shows. Each list names the texts at fault.
const luminance = colour => {
  const linear = value => (value /= 255) <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
  const [red, green, blue] = colour.match(/[\d.]+/g).map(linear);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
};
const background = element => {
  const colour = getComputedStyle(element).backgroundColor;
  return colour == "rgba(0, 0, 0, 0)" ? background(element.parentElement) : colour;
};
const contrast = element => {
  const [dark, light] = [getComputedStyle(element).color, background(element)].map(luminance).sort((a, b) => a - b);
  return (light + 0.05) / (dark + 0.05);
};
const isBroken = (node, word) => {
  const range = new Range();
  range.setStart(node, word.index);
  range.setEnd(node, word.index + word[0].length);
  return new Set([...range.getClientRects()].filter(part => part.width).map(part => part.top)).size > 1;
};
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1;

const found = {tiny: [], faint: [], broken: []};
const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
for (let node; (node = walker.nextNode()); ) {
  const element = node.parentElement;
  if (!node.data.trim() || !element.checkVisibility()) continue;
  if (parseFloat(getComputedStyle(element).fontSize) < 12 || box(element).height < 11) found.tiny.push(node.data);
  if (contrast(element) < 4.5) found.faint.push(node.data);
  if (!element.matches("pre") && box(element).height > 24)
    for (const word of node.data.matchAll(/\b\w{2,24}\b/g)) if (isBroken(node, word)) found.broken.push(word[0]);
}
const collisions = all(".plot").flatMap(plot => {
  const labels = all("i", plot).filter(label => label.checkVisibility());
  return labels.filter(one => labels.some(other => one != other && overlap(box(one), box(other))));
});
const root = document.documentElement;
return {
  ...found,
  collisions: collisions.map(label => label.textContent),
  misplaced: all(".row").filter(row => box(row.children[3]).top > box(row).top + 2).map(row => row.textContent),
  overflows: root.scrollWidth > root.clientWidth,
  width: innerWidth,
  isDark: luminance(background(document.body)) < 0.1,
};
