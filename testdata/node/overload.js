// A server guarded by the overload-protection package, on 127.0.0.1:$PORT.
// A request for /job starts background work that stalls the event loop past the package's limit.
const http = require("node:http");
const protect = require("overload-protection")("http", { maxEventLoopDelay: 42, clientRetrySecs: 1 });

let slices = 0;

function work() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
  if (--slices > 0) setImmediate(work);
}

http
  .createServer((request, response) => {
    if (protect(request, response)) return;
    if (request.url === "/job" && slices === 0) {
      slices = 15;
      setImmediate(work);
    }
    response.end("node");
  })
  .listen(process.env.PORT, "127.0.0.1");
