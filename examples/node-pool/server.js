// One member of the pool: node server.js PORT
const http = require("node:http");
const { WebSocketServer } = require("ws");

let overloaded = false;

const routes = {
  "/health": (_, response) => response.writeHead(overloaded ? 503 : 200).end(),
  "/overload": (_, response) => {
    overloaded = true;
    response.end("my health route now answers 503\n");
  },
  "/recover": (_, response) => {
    overloaded = false;
    response.end("my health route now answers 200\n");
  },
  "/events": (_, response) => {
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    const timer = setInterval(() => response.write(`data: ${process.pid}\n\n`), 200);
    response.on("close", () => clearInterval(timer));
  },
  "/upload": (request, response) => {
    let size = 0;
    request.on("data", (chunk) => (size += chunk.length));
    request.on("end", () => response.end(`${size} bytes\n`));
  },
};

const sayPid = (_, response) => response.end(`${process.pid}\n`);
const server = http.createServer((request, response) => (routes[request.url] ?? sayPid)(request, response));

new WebSocketServer({ server }).on("connection", (socket) => {
  socket.on("error", () => socket.terminate());
  socket.on("message", (text) => socket.send(`${process.pid} heard ${text}`));
});

server.listen(process.argv[2], "127.0.0.1", () => console.log(`${process.pid} listens on port ${process.argv[2]}`));
