// Times and figures as text. A time arrives with the site's offset, and is never turned into the browser's zone.

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

export const clock = (time) => time.slice(11, 19);
export const day = (time) => `${Number(time.slice(8, 10))} ${MONTHS[time.slice(5, 7) - 1]} ${time.slice(0, 4)}`;
export const zone = (time) => (time.slice(23) === "+00:00" ? "UTC" : `UTC${time.slice(23)}`);
export const typed = (time) => `${time.slice(0, 10)} ${clock(time).replace(/:00$/, "")}`;

export function period(start, end) {
  const from = `${day(start)}, ${clock(start)}`;
  if (day(start) !== day(end)) return `${from} to ${day(end)}, ${clock(end)}`;
  return clock(start) === clock(end) ? from : `${from} to ${clock(end)}`;
}

/** Milliseconds since 1970, as a time with the offset of the time `like`. */
export function inZoneOf(like, instant) {
  return new Date(instant + offsetOf(like)).toISOString().slice(0, 23) + like.slice(23);
}

export const offsetOf = (time) => Date.parse(`${time.slice(0, 23)}Z`) - Date.parse(time);

export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${Math.max(Math.round(seconds), 1)} s`;
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const placeAndTime = (found) => `${found.camera}, ${clock(found.time)}`;

/** Why an appearance's time may be wrong, or null. */
export function timeDoubt(found) {
  if (found.time_source === "modified") return "The time is a guess, from the date of the file.";
  return found.time_estimated ? "The time is estimated, by counting frames." : null;
}

/** An appearance's day or period, with its zone and any doubt about it. */
export const dated = (text, found) => [`${text} (${zone(found.time)})`, timeDoubt(found)].filter(Boolean).join(". ");
