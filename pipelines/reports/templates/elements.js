// What the other scripts share. They are joined in the order of their names, as one module.

// Children that are strings become text nodes, so users' text is never read as markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(text, onclick) {
  return element("button", { type: "button", onclick }, text);
}

function menu(title, names, onchange) {
  const options = names.map((name) => element("option", {}, name));
  const select = element("select", { onchange: () => onchange(select.selectedIndex) }, ...options);
  return element("label", { hidden: names.length < 2 }, `${title} `, select);
}

function dataOf(holder) {
  return JSON.parse(holder.querySelector("script").textContent);
}

function download(blob, name) {
  element("a", { href: URL.createObjectURL(blob), download: name }).click();
}
