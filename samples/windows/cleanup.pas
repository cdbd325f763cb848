// On Windows, Free Pascal makes routines of FINALLY blocks and of the release of strings.
program Cleanup;
{$mode objfpc}{$H+}

var
  total: integer = 0;

function Doubled(const text: string): integer;
var
  twice: string;
begin                                           // count: 3; calls: 3
  twice := text + text;                         // count: 3
  Result := Length(twice);                      // count: 3
end;                                            // count: 3

procedure Guarded(n: integer);
  procedure Note;
  begin                                         // calls: 2
    total := total + 100;                       // count: 2
  end;
begin                                           // count: 3; calls: 3
  try
    if n = 2 then                               // count: 3
      raise TObject.Create;                     // count: 1
    total := total + 1;                         // count: 2
  finally
    total := total + Doubled('ab');             // count: 3; calls doubled: 3
    if n > 1 then                               // count: 3
      Note;                                     // count: 2
  end;
  total := total + 10;                          // count: 2
end;

var
  i: integer;
begin
  for i := 1 to 3 do                            // count: 4
    try
      Guarded(i);                               // count: 3
    except
      total := total + 1000;                    // count: 1
    end;
  if total < 0 then                             // count: 1
    total := 0;                                 // count: 0
  writeln(total);                               // count: 1
end.
