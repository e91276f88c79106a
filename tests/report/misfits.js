// The visible texts that reach beyond the page, their table cell, or a box that cuts them off.
const misfits = [];
const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
const range = document.createRange();
while (texts.nextNode() && misfits.length < 10) {
  const text = texts.currentNode;
  if (!text.data.trim() || !text.parentElement.checkVisibility()) continue;
  range.selectNodeContents(text);
  const own = range.getBoundingClientRect();
  if (!own.width) continue;
  const isBeyond = (box) => own.left < box.left - 2 || own.right > box.right + 2;
  let isCut = isBeyond({ left: 0, right: document.documentElement.clientWidth });
  for (let box = text.parentElement; box !== document.body && !isCut; box = box.parentElement) {
    const style = getComputedStyle(box);
    if (style.overflowX !== "visible" || style.display === "table-cell") isCut = isBeyond(box.getBoundingClientRect());
  }
  if (isCut) misfits.push(`${text.parentElement.localName}.${text.parentElement.getAttribute("class")}: ${text.data.trim().slice(0, 80)}`);
}
return misfits;
