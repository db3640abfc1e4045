// Opens six socket.io sessions to the URL in argv. Each starts by long polling, which
// works only if all its requests reach one server, and then upgrades to a WebSocket.
// Prints "PID PID" for each: who answered before the upgrade, and after.
const { once } = require("node:events");
const { io } = require("socket.io-client");

async function session() {
  const socket = io(process.argv[2], { forceNew: true, reconnection: false, withCredentials: true });
  socket.on("connect_error", (error) => {
    throw error;
  });
  const upgraded = new Promise((resolve) => socket.io.engine.once("upgrade", resolve));
  await once(socket, "connect");
  const before = await socket.emitWithAck("who");
  await upgraded;
  console.log(before, await socket.emitWithAck("who"));
  socket.close();
}

(async () => {
  for (let i = 0; i < 6; i++) await session();
})();
