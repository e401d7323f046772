// Pointing at a box of the workflow graph lights its arrows.

for (const graph of document.querySelectorAll(".workflow")) {
  graph.querySelectorAll("g").forEach((box, index) => {
    const arrows = graph.querySelectorAll(`[data-ends~="${index}"]`);
    box.onpointerenter = () => arrows.forEach((arrow) => arrow.classList.add("lit"));
    box.onpointerleave = () => arrows.forEach((arrow) => arrow.classList.remove("lit"));
  });
}
