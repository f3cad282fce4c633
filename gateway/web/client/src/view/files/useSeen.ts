import { useEffect, useRef, useState } from "preact/hooks";

/** Tells whether the element that gets `ref` has scrolled into view yet. */
export function useSeen() {
  const ref = useRef<HTMLDivElement>(null);
  const [isSeen, setSeen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => {
      if (entries.some((entry) => entry.isIntersecting)) setSeen(true);
    });
    observer.observe(ref.current!);
    return () => observer.disconnect();
  }, []);
  return { ref, isSeen };
}
