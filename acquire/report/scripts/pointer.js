// Reading a chart of time, and dragging across it, with a mouse or a finger.

const LEAST_DRAG_PX = 8;

function followPointer(element, [first, last], onRead, onZoom) {
  const band = element.appendChild(Object.assign(document.createElement("div"), { className: "band", hidden: true }));
  const plot = () => element.querySelector("g.root > g > path.background").getBoundingClientRect();
  const within = (x) => Math.min(Math.max(x, plot().left), plot().right);
  const timeAt = (x) => first + ((last - first) * (within(x) - plot().left)) / plot().width;
  let startX = null;

  element.onpointerdown = ({ pointerId, clientX, button }) => {
    if (button) return;
    element.setPointerCapture(pointerId); // So the drag may end anywhere.
    startX = clientX;
    onRead(timeAt(clientX));
  };
  element.onpointermove = ({ clientX }) => {
    onRead(timeAt(clientX));
    const [left, right] = [within(startX ?? clientX), within(clientX)].sort((one, other) => one - other);
    Object.assign(band.style, { left: `${left - element.getBoundingClientRect().left}px`, width: `${right - left + 1}px` });
    band.hidden = false;
  };
  element.onpointerup = ({ clientX }) => {
    const isDrag = startX !== null && Math.abs(within(clientX) - within(startX)) > LEAST_DRAG_PX;
    if (isDrag) onZoom(timeAt(Math.min(startX, clientX)), timeAt(Math.max(startX, clientX)));
    startX = null;
  };
  element.onpointercancel = element.onpointerleave = () => {
    [startX, band.hidden] = [null, true];
  };
}
