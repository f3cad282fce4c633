// The only places where a string is parsed as HTML.
import DOMPurify from "dompurify";

export const highlightedNodes = (html: string) =>
  DOMPurify.sanitize(html, {
    ALLOWED_TAGS: ["span"],
    ALLOWED_ATTR: ["class"],
    RETURN_DOM_FRAGMENT: true,
  });

/** Styles would not last anyway. They go first, because even parsing one breaks the page's policy. */
export const tableNodes = (html: string) =>
  DOMPurify.sanitize(html.replace(/(<t[a-z]+) style="[^"]*"/g, "$1"), {
    ALLOWED_TAGS: ["table", "caption", "thead", "tbody", "tr", "th", "td"],
    ALLOWED_ATTR: ["colspan", "rowspan"],
    ALLOW_DATA_ATTR: false,
    ALLOW_ARIA_ATTR: false,
    RETURN_DOM_FRAGMENT: true,
  });

export const decodeEntities = (text: string) =>
  text.replace(
    /&#?\w{1,32};/g,
    (entity) => DOMPurify.sanitize(entity, { RETURN_DOM_FRAGMENT: true })?.textContent ?? entity,
  );
