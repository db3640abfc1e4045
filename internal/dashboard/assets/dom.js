// Views describe elements with h(), and draw() brings the page in line with them.
// Elements are updated in place, so focus and selection outlive a refresh, and
// strings only ever become text nodes or attribute values, never markup.

const byId = (id) => document.getElementById(id);

// h("td.number.muted", {title: "…"}, child…). Falsy children are skipped; `key` keeps an element's identity.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const first = children[0];
  const props = first?.constructor === Object && !first.tag ? { ...children.shift() } : {};
  if (classes.length) props.class = classes.join(" ");
  return { tag, props, children };
}

function draw(parent, ...views) {
  const identity = (view) => view.props?.key ?? view.tag ?? "#text";
  const spare = Map.groupBy(parent.childNodes, (node) => node.identity);
  const nodes = views.flat(Infinity).filter(Boolean).map((view) => {
    const node = spare.get(identity(view))?.shift() ?? create(parent, view);
    node.identity = identity(view);
    update(node, view);
    return node;
  });
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  nodes.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

function create(parent, view) {
  if (!view.tag) return document.createTextNode("");
  return document.createElementNS(view.tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, view.tag);
}

function update(node, view) {
  if (!view.tag) {
    if (node.data !== view) node.data = view;
    return;
  }
  for (const name of Object.keys({ ...node.props, ...view.props })) {
    const value = view.props[name];
    if (name === "key" || value === node.props?.[name]) continue;
    if (name.startsWith("on")) node[name] = value;
    else if (name === "style") node.style.cssText = value ?? ""; // the policy forbids the attribute
    else if (value === undefined || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  node.props = view.props;
  draw(node, view.children);
}
