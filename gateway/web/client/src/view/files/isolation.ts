// Runs HTML in the server's /web/frame, which has an origin of its own and can load nothing.

// The policy does the isolating. This keeps links from blanking the page, and takes WebRTC out of
// easy reach in browsers that cannot bar it.
const PRELUDE = `<base href="about:srcdoc"><script>
delete window.RTCPeerConnection; delete window.webkitRTCPeerConnection;
addEventListener("click", (event) => {
  if (event.target.closest?.("a[href]:not([href^='#'], [href^='javascript:'])")) event.preventDefault();
});
</script>`;

export function isolatedFrame(html: string, title: string): HTMLIFrameElement {
  const frame = document.createElement("iframe");
  frame.sandbox.value = "allow-scripts allow-forms";
  frame.title = title;
  frame.src = "/web/frame";
  // The frame's origin is opaque, so it cannot be named.
  const fill = () => frame.contentWindow?.postMessage({ html: PRELUDE + html, title }, "*");
  frame.addEventListener("load", fill, { once: true });
  return frame;
}
