// Runs HTML in the server's /web/frame, which has an origin of its own and can load nothing.

// The policy does the isolating. This keeps links from blanking the page, and takes WebRTC out of
// easy reach in browsers that cannot bar it.
const PRELUDE = `<base href="about:srcdoc"><script>
delete window.RTCPeerConnection; delete window.webkitRTCPeerConnection;
addEventListener("click", (event) => {
  if (event.target.closest?.("a[href]:not([href^='#'], [href^='javascript:'])")) event.preventDefault();
});
</script>`;

// These can have a browser connect ahead, which no policy covers. A tag's name cannot be escaped.
const CONNECTING_TAGS = /<(\/?)(a|area|embed|frame|iframe|link|meta|object)(?=[\s/>])/gi;
const LONGEST_PROBE_MS = 10_000;

function frameFor(message: object, title: string): HTMLIFrameElement {
  const frame = document.createElement("iframe");
  frame.sandbox.value = "allow-scripts allow-forms";
  frame.title = title;
  frame.src = "/web/frame";
  // The frame's origin is opaque, so it cannot be named.
  const fill = () => frame.contentWindow?.postMessage({ ...message, title }, "*");
  frame.addEventListener("load", fill, { once: true });
  return frame;
}

export const isolatedFrame = (html: string, title: string, runsScripts = true) =>
  frameFor(
    { html: runsScripts ? PRELUDE + html : html.replace(CONNECTING_TAGS, "<$1span"), runsScripts },
    title,
  );

/** The first message from a hidden frame or its content, or undefined if none comes in time. */
export function replyFrom(frame: HTMLIFrameElement, patienceMs: number): Promise<unknown> {
  frame.className = "visually-hidden";
  frame.inert = true;
  const listening = new AbortController();
  return new Promise((resolve) => {
    const hear = ({ source, data }: MessageEvent) => {
      const senders = [source, (source as Window | null)?.parent];
      if (senders.includes(frame.contentWindow)) resolve(data);
    };
    addEventListener("message", hear, { signal: listening.signal });
    setTimeout(resolve, patienceMs);
    document.body.append(frame);
  }).finally(() => {
    listening.abort();
    frame.remove();
  });
}

/** Whether this browser bars the ways out that a content security policy leaves open. */
export const canSealScripts = async () =>
  (await replyFrom(frameFor({ isProbe: true }, ""), LONGEST_PROBE_MS)) === true;
