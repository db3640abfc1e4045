// The Node backend. It behaves as serve.go describes.
const fs = require('node:fs');
const http = require('node:http');

const [address, checkPath] = process.argv.slice(1);
const say = (line) => fs.writeSync(1, line + '\n');
let fault = 'none';
let requests = 0;

const server = http.createServer((request, response) => {
  request.resume();
  if (request.url === checkPath) return response.end('ok');

  const id = request.headers['x-bench-id'];
  say('+' + id);
  const answer = (status) => {
    response.statusCode = status;
    response.setHeader('X-Bench-Id', id);
    if (!server.listening) response.setHeader('Connection', 'close');
    response.end('ok');
    say('-' + id);
  };
  requests++;
  if (fault === 'errors' || (fault === 'flaky' && requests % 3 === 0) || request.url === '/lb-bench/bad-url') {
    return answer(500);
  }
  const work = request.url === '/lb-bench/slow-url' ? 1500 : request.headers['x-bench-work'] / 1000;
  setTimeout(answer, work + (fault === 'slow' ? 500 : 0), 200);
});

const [host, port] = address.split(':');
process.stdin.once('data', () => server.listen(port, host, () => say('listening')));

process.stdin.on('data', (lines) => {
  fault = String(lines).trim().split('\n').pop();
  requests = 0;
});
process.stdin.on('end', () => process.exit());
process.on('SIGTERM', () => server.close(() => process.exit()));
say('loaded');
