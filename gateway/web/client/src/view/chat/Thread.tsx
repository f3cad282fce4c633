import { ArrowDown } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Chat } from "../../state/chat";
import { t } from "../../text/i18n";
import { IconButton } from "../ui/controls";
import { TurnView } from "./TurnView";

const NEAR_THE_END_PX = 40;
const TURNS_AT_FIRST = 2;
const TURNS_AT_A_TIME = 4;
const PAUSE_BETWEEN_MS = 30;

/** How many of the oldest turns are still to be drawn. The end of a long conversation comes first. */
function useBacklog(count: number): number {
  const [backlog, setBacklog] = useState(Math.max(0, count - TURNS_AT_FIRST));
  useEffect(() => {
    const draw = () => setBacklog(Math.max(0, backlog - TURNS_AT_A_TIME));
    const timer = backlog > 0 ? setTimeout(draw, PAUSE_BETWEEN_MS) : undefined;
    return () => clearTimeout(timer);
  }, [backlog]);
  return Math.min(backlog, count - 1);
}

/** Another version of a turn is another element. This puts its arrows where the old ones were. */
function holdArrows(scroller: HTMLElement, arrow: Element) {
  const turn = arrow.closest(".turn")!;
  const place = [...turn.parentElement!.children].indexOf(turn);
  const side = arrow.nextSibling ? "first" : "last";
  const top = arrow.getBoundingClientRect().top;
  requestAnimationFrame(() => {
    const arrows = scroller.firstElementChild!.children[place]?.querySelector(".versions");
    if (!arrows) return;
    const enabled = (which: string) => arrows.querySelector<HTMLElement>(`button${which}:enabled`);
    const next = enabled(`:${side}-of-type`) ?? enabled("");
    next?.focus({ preventScroll: true });
    scroller.scrollTop += (next ?? arrows).getBoundingClientRect().top - top;
  });
}

/** Keeps the end in view while the content grows, until the reader scrolls up. */
function useFollowing(restartOn: unknown) {
  const scroller = useRef<HTMLDivElement>(null);
  const position = useRef({ isFollowing: true, top: 0 });
  const [isAway, setAway] = useState(false);

  function toEnd() {
    const element = scroller.current!;
    element.scrollTop = element.scrollHeight;
    position.current = { isFollowing: true, top: element.scrollTop };
    setAway(false);
  }
  function onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = scroller.current!;
    const isAtEnd = scrollHeight - scrollTop - clientHeight < NEAR_THE_END_PX;
    const { isFollowing, top } = position.current;
    position.current = {
      isFollowing: isAtEnd || (isFollowing && scrollTop >= top),
      top: scrollTop,
    };
    setAway(!position.current.isFollowing);
  }
  // Unfolding something, or turning to another version, must not carry it out of view.
  function onClick(event: MouseEvent) {
    const target = event.target as Element;
    const arrow = target.closest(".versions button");
    if (arrow || target.closest("summary, .fold")) position.current.isFollowing = false;
    if (arrow) holdArrows(scroller.current!, arrow);
  }
  useLayoutEffect(() => {
    toEnd();
    const observer = new ResizeObserver(() => {
      if (scroller.current && position.current.isFollowing) toEnd();
    });
    observer.observe(scroller.current!);
    observer.observe(scroller.current!.firstElementChild!);
    return () => observer.disconnect();
  }, [restartOn]);
  return { handlers: { ref: scroller, onScroll, onClickCapture: onClick }, isAway, toEnd };
}

export function Thread({ chat }: { chat: Chat }) {
  const path = chat.path.value;
  const { handlers, isAway, toEnd } = useFollowing(chat.turns.newestId);
  const backlog = useBacklog(path.length);
  return (
    <div class="thread-frame">
      <div class="thread" {...handlers}>
        <div class="column">
          {path.slice(backlog).map((node) => (
            <TurnView key={node.id} chat={chat} node={node} />
          ))}
        </div>
      </div>
      {isAway && (
        <IconButton class="to-end" icon={ArrowDown} label={t("Go to the end")} onClick={toEnd} />
      )}
    </div>
  );
}
