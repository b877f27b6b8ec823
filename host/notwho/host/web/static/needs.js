// What a wearer may need of a carer, most urgent first. Each test takes a row of the overview.

export const hasState = ({ mode }) => mode === "windows" || mode === "changes";
export const hasFailed = ({ state }) => state === "refused" || state === "rolled back";

export const updateWords = ({ state, percent }) => (state === "receiving" ? `receiving, ${percent}%` : state);

export const NEEDS = [
  {
    key: "offline", title: "Offline", tone: "bad",
    advice: "A sensor is silent, and can raise no alarm. Check that it is charged, switched on and in range.",
  },
  {
    key: "fault", title: "Not working", tone: "bad",
    advice: "It may miss an alarm. Switch it off and on, and replace it if that does not help.",
  },
  { key: "low_battery", title: "Battery low", tone: "warn", advice: "Charge it now, or swap it for a charged one." },
  {
    key: "worn_wrongly", title: "Worn wrongly", tone: "warn",
    advice: "It seems to be upside down or on its side, and may miss an alarm. Put it on the right way up.",
  },
  {
    key: "update_failed", title: "Update failed", tone: "warn",
    advice: "It goes on with what it had. Tell whoever looks after the sensors.",
    applies: (site) => site.updates.some(hasFailed),
  },
  {
    key: "old_model", title: "On an old model", tone: "",
    advice: "It works, and has yet to take the newest model.",
  },
  {
    key: "updating", title: "Updating", tone: "",
    advice: "It goes on working meanwhile. There is nothing to do.",
    applies: (site) => !site.old_model && site.updates.length && !site.updates.some(hasFailed),
  },
].map((need) => ({ applies: (site) => site[need.key], ...need }));
