/* Most of the daemon's memory is its own code, which Linux maps in runs of many pages. Functions that serve one
   purpose lie together here, so that those of a purpose which never comes up stay on disk. */
SECTIONS {
  .text.by_purpose : {
    *(.text.*sqlparser* .text.*preflight*)
    *(.text.*clap* .text.*textwrap* .text.*dbtriage3cli* .text.*dbtriage..cli*)
    *(.text.*reqsign* .text.*ureq* .text.*jiff*)
    *(.text.*gimli* .text.*addr2line* .text.*rustc_demangle*)
    *(.text.*serde_norway* .text.*unsafe_libyaml* .text.*encoding_rs*)
    *(.text.*pulldown_cmark* .text.*web5pages* .text.*web..pages*)
    *(.text.*toml*)
    *(.text.*Deserialize* .text.*serde_json2de* .text.*serde_json..de*)
    *(.text.*rustls* .text.*webpki* .text.*crypto_bigint*)
    *(.text.*axum* .text.*hyper* .text.*dbtriage3web* .text.*dbtriage..web*)
    *(.text.*serde*)
    *(.text.*exporter*)
    *(.text.*incident*)
    *(.text.*mysql*)
    *(.text.*pgbouncer*)
    *(.text.*postgres*)
    *(.text.*diagnosis*)
  }
} INSERT AFTER .text;
