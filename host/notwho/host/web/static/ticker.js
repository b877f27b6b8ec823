// A worker, because a browser may hold a hidden tab's own timers back for a minute.

setInterval(() => postMessage(null), 1000);
