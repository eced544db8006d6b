// Scrolls the first of these elements into view. Returns the box around all of them, and the box around everything
// that can be seen in the window, which leaves out the page's empty margins.
elements => {
  const first = elements[0];
  first?.scrollIntoView({block: "nearest", inline: "nearest", behavior: "instant"});
  if (first && first.getBoundingClientRect().bottom > innerHeight - 60 && first.offsetHeight < innerHeight)
    first.scrollIntoView({block: "center", behavior: "instant"});

  const contents = node => {
    const range = document.createRange();
    range.selectNodeContents(node);
    return range.getBoundingClientRect();
  };
  // A heading or a paragraph is as wide as the page, though its words may fill only a corner.
  const boxOf = element => {
    const own = element.getBoundingClientRect(), words = contents(element);
    return own.width > 480 && words.width > 0 && words.width < own.width * 0.8 ? words : own;
  };
  const around = boxes => {
    const x = Math.max(0, Math.min(innerWidth, ...boxes.map(box => box.left)));
    const y = Math.max(0, Math.min(innerHeight, ...boxes.map(box => box.top)));
    const right = Math.min(innerWidth, Math.max(x, ...boxes.map(box => box.right)));
    const bottom = Math.min(innerHeight, Math.max(y, ...boxes.map(box => box.bottom)));
    return {x, y, width: right - x, height: bottom - y};
  };

  const seen = [], nodes = document.createTreeWalker(document, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
  while (nodes.nextNode() && seen.length < 5000) {
    const node = nodes.currentNode, isText = node.nodeType == Node.TEXT_NODE;
    if (!isText && node.childElementCount && !node.matches("select, button")) continue;
    const box = isText ? contents(node) : boxOf(node);
    if (box.width > 1 && box.height > 1 && box.bottom > 0 && box.top < innerHeight && box.right > 0) seen.push(box);
  }
  return {
    box: first ? around(elements.map(boxOf)) : null,
    content: seen.length ? around(seen) : {x: 0, y: 0, width: innerWidth, height: innerHeight},
    scroll: [scrollX, scrollY],
  };
}
