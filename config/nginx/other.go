package nginx

import (
	"strings"

	"lb/config/directive"
)

const noScripts = "lb runs no scripts; move that work to a backend"

// otherKeywords put nothing into the model.
func otherKeywords() []keyword {
	return []keyword{
		{names: "worker_* multi_accept use accept_mutex accept_mutex_delay epoll_events pcre_jit timer_resolution thread_pool " +
			"lock_file master_process working_directory load_module env debug_* ssl_engine zone check_shm_size check_keepalive_requests " +
			"types_hash_* server_names_hash_* variables_hash_* map_hash_* proxy_headers_hash_* connection_pool_size request_pool_size " +
			"tcp_nopush tcp_nodelay send_lowat proxy_send_lowat postpone_output output_buffers reset_timedout_connection lingering_* " +
			"keepalive_requests keepalive_time keepalive_disable proxy_socket_keepalive grpc_socket_keepalive " +
			"subrequest_output_buffer_size http2_* http3 http3_* quic_* gzip_buffers gzip_window gzip_hash",
			class: noBearing, note: "it tunes nginx's internals"},
		{names: "proxy_buffering proxy_buffers proxy_buffer_size proxy_busy_buffers_size proxy_max_temp_file_size proxy_temp_* " +
			"grpc_buffer_size client_body_buffer_size client_body_temp_path client_body_in_* client_header_buffer_size " +
			"large_client_header_buffers preread_* fastcgi_temp_path uwsgi_temp_path scgi_temp_path",
			class: noBearing, note: "lb streams bodies, and takes heads up to 64 KiB"},
		{names: "sendfile sendfile_max_chunk aio aio_write directio directio_alignment read_ahead open_file_cache open_file_cache_* " +
			"index autoindex autoindex_* etag if_modified_since disable_symlinks gzip_static brotli_static max_ranges source_charset " +
			"fastcgi_* uwsgi_* scgi_*",
			class: noBearing, note: "it matters only where nginx serves files or runs applications, and such a location is refused"},
		{names: "log_not_found log_subrequest rewrite_log uninitialized_variable_warn open_log_file_cache limit_req_log_level " +
			"limit_conn_log_level status_zone", class: noBearing, note: "it tunes nginx's own log and statistics"},
		{names: "server_tokens msie_padding msie_refresh recursive_error_pages", class: noBearing,
			note: "lb sends no Server header, and has its own error pages"},
		onlyAs("daemon", "off", differs, "lb stays in the foreground"),
		{names: "pid", class: differs, note: "lb writes no PID file"},
		{names: "limit_rate limit_rate_after proxy_limit_rate proxy_upload_rate proxy_download_rate", class: differs, note: "lb does not slow a transfer"},
		{names: "brotli brotli_* zstd zstd_*", class: differs, note: "lb compresses only as the gzip directives say"},
		{names: "http2_push http2_push_preload", class: differs, note: "lb pushes nothing"},
		onlyAs("proxy_request_buffering", "off", differs, "lb streams a request's body, so a backend may get it chunked"),
		onlyAs("chunked_transfer_encoding", "on", differs, "lb chunks a body of unknown length for HTTP/1.1 clients"),
		onlyAs("proxy_ignore_client_abort", "off", differs, "when a client leaves, lb ends its request"),
		onlyAs("proxy_force_ranges", "off", differs, "lb leaves ranges to the backend"),
		onlyAs("proxy_half_close", "on", differs, "lb passes a half-close on"),
		onlyAs("gunzip", "off", differs, "lb does not decompress"),
		onlyAs("override_charset", "off", differs, "lb keeps the charset that a backend states"),

		onlyAs("merge_slashes", "on", refused, "lb always merges slashes before it matches a path"),
		onlyAs("proxy_pass_request_headers", "on", refused, "remove each header with proxy_set_header"),
		onlyAs("proxy_pass_request_body", "on", refused, "lb does not change bodies"),
		onlyAs("proxy_cookie_flags", "off", refused, "set the flags in the backend, or add them with proxy_cookie_path"),
		onlyAs("auth_request", "off", refused, "lb makes no subrequests; check access in the backend"),
		onlyAs("mirror", "off", refused, "lb sends each request to one place"),
		onlyAs("proxy_bind", "off", refused, "lb lets the system choose the source address"),
		onlyAs("proxy_store", "off", refused, "lb writes no replies to disk"),
		onlyAs("ssi", "off", refused, "lb does not change bodies"),
		{names: "fastcgi_pass uwsgi_pass scgi_pass memcached_pass passenger_*", class: refused,
			note: "lb speaks only HTTP and TCP to backends; have the application serve HTTP, and use proxy_pass"},
		{names: "sub_filter sub_filter_* proxy_set_body add_before_body add_after_body add_trailer image_filter xslt_*", class: refused,
			note: "lb does not change bodies"},
		{names: "auth_request_set auth_jwt auth_jwt_* secure_link secure_link_* valid_referers modsecurity modsecurity_*", class: refused,
			note: "lb cannot make this check; make it in the backend"},
		{names: "js_* perl perl_* echo echo_*", class: refused, note: noScripts},
		{names: "more_set_headers more_clear_headers more_set_input_headers more_clear_input_headers", class: refused,
			note: "use add_header, proxy_hide_header and proxy_set_header"},
		{names: "match", class: refused, note: "use check_http_expect_alive, or a check in TOML"},
		{names: "geoip_* geoip2 mail rtmp dav_* mp4 flv empty_gif slice api vhost_traffic_status* opentracing* otel_*", class: refused,
			note: "lb has no such module"},
	}
}

// onlyAs is the row of a directive that lb follows with one value. With any other, it differs or is refused.
func onlyAs(name, value string, otherwise directive.Class, note string) keyword {
	return keyword{names: name, class: otherwise, note: note, unless: value}
}

func (row *keyword) isMet(st *statement) bool {
	return row.unless != "" && len(st.args) == 1 && !st.hasBlock && strings.EqualFold(st.args[0], row.unless)
}
