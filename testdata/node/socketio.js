// A socket.io server on 127.0.0.1:$PORT that answers "who" with its process id.
const http = require("node:http");
const { Server } = require("socket.io");

const server = http.createServer();
new Server(server).on("connection", (socket) => socket.on("who", (answer) => answer(process.pid)));
server.listen(process.env.PORT, "127.0.0.1");
