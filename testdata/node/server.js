// A backend for the end-to-end tests, on 127.0.0.1:$PORT, with Node's default timeouts.
//
//   /health            200, or whatever /health/CODE last set
//   /events            a server-sent event every 20 ms, without end
//   /upload            "BYTES SHA256" of the request's body
//   a WebSocket        echoes each message
//   anything else      the process id
const crypto = require("node:crypto");
const http = require("node:http");
const { WebSocketServer } = require("ws");

let health = 200;

const server = http.createServer((request, response) => {
  const [, route, code] = request.url.split("?")[0].split("/");
  if (route === "health") {
    if (code) health = Number(code);
    response.writeHead(code ? 204 : health).end();
  } else if (route === "events") {
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    let count = 0;
    const timer = setInterval(() => response.write(`data: ${++count}\n\n`), 20);
    response.on("close", () => clearInterval(timer));
  } else if (route === "upload") {
    const hash = crypto.createHash("sha256");
    let size = 0;
    request.on("data", (chunk) => {
      size += chunk.length;
      hash.update(chunk);
    });
    request.on("end", () => response.end(`${size} ${hash.digest("hex")}`));
  } else {
    response.end(String(process.pid));
  }
});

new WebSocketServer({ server }).on("connection", (socket) => {
  socket.on("error", () => socket.terminate());
  socket.on("message", (data, binary) => socket.send(data, { binary }));
});

server.listen(process.env.PORT, "127.0.0.1");
