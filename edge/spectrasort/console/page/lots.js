// Beginning and ending lots, and their reports.

import { change, download } from "./api.js";
import { agreed } from "./dialog.js";
import { badge, button, fill, note, row } from "./dom.js";
import { language, moment, say } from "./words.js";

export const slow = ["lots"];

export const actions = {
  async beginLot(form) {
    await change("begin_lot", { name: form.elements.lot.value.trim() });
    form.reset();
  },
  endLot: async (name) => (await agreed(say("lot.end.sure", { name }))) && change("end_lot"),
  report: (lot) => download(`report?${new URLSearchParams({ lot, language })}`, `${say("lot")} ${lot}.csv`),
};

export function show({ status, lots: { lots } }) {
  fill("#lots",
    [...lots].sort((a, b) => b.began - a.began).map(({ name, began, ended }) => {
      const open = name === status.lot && !ended;
      return row([name, open && badge(say("lot.open"), "good")], `${moment(began)} – ${ended ? moment(ended) : ""}`,
        open && button(say("lot.end"), "endLot", { value: name }),
        button(say("lot.report"), "report", { value: name }));
    }),
    !lots.length && note(say("lot.none")));
}
